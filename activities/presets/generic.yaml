name: generic
checks:
  - { when: [check.sh], run: sh check.sh }
  - { when: [test.sh], run: sh test.sh }
tests:
  - "**/{test,tests,spec,specs,__tests__,e2e}/**"
  - "**/*.{test,spec}.*"
  - "**/*_{test,spec}.*"
  - "**/test_*.*"
  - "**/*.bats"
oracle:
  - "**/{testdata,__snapshots__,__fixtures__,__mocks__}/**"
  - "**/*.{snap,golden,expected}"
  - "**/{check,checks,test,tests,run-tests,run_tests,verify}.{sh,bash}"
  - "**/expected{,.txt,.out,.json,.csv,[_-]*.txt,[_-]*.json}"
  - "**/golden/**"
  - "**/loopforge.{yaml,yml}"
sources: ["**/{src,lib,app,cmd,pkg,internal}/**"]
harness: ["{scripts,script,ci,hack,.ci}/**", "**/*{check,test,verify,spec,gate,lint,unit,assert}*"]
pins:
  - { when: '\bmake\b', files: ["**/{Makefile,makefile,GNUmakefile}"] }
  - { when: '\bjust\b', files: ["**/{justfile,Justfile}"] }
interpreters:
  [
    sh,
    bash,
    dash,
    zsh,
    ksh,
    source,
    ".",
    node,
    nodejs,
    tsx,
    ts-node,
    deno,
    bun,
    python,
    python3,
    ruby,
    perl,
    php,
    lua,
    bats,
  ]
syntax:
  - files: "**/*.{sh,bash,bats}"
    assertion: '^[ \t]*(?:if |! )*(?:assert\w*|test |\[\[? |grep -q|diff |cmp |check\w* |expect\w* )'
    exit: '\bexit(?:[ \t]+0)?(?=[ \t]*(?:$|[;}#&|''"]))'
    noExit: ":"
  - files: "**/*.{rb,php,pl,lua,c,cc,cpp,cs,swift,ex,exs}"
    assertion: '\b(?:assert\w*|Assert\.\w+|expect|EXPECT_\w+|ASSERT_\w+|XCTAssert\w*)\b'
unrunnable: ['^/bin/sh: (\d+|-c: line \d+): [Ss]yntax error']
litter: [".DS_Store"]
toolchains: ["~/.local/lib", "~/.asdf", "~/.local/share/mise", "~/.tool-versions"]
credentials:
  [
    "~/.cargo/credentials",
    "~/.cargo/credentials.toml",
    "~/.gem/credentials",
    "~/.m2/settings-security.xml",
    "~/.gradle/gradle.properties",
  ]
env: [ASDF_DIR, ASDF_DATA_DIR, NVM_DIR, VOLTA_HOME, PYENV_ROOT, PYENV_VERSION, RBENV_ROOT, CC, CXX]
