name: rust
manifests: ["**/Cargo.toml"]
checks:
  - { when: [Cargo.toml], run: cargo test }
tests: ["**/tests.rs"]
oracle:
  - "**/.cargo/config{,.toml}"
  - "**/.config/nextest.toml"
  - "**/Cargo.toml#test"
  - "**/Cargo.toml#lib.test"
  - "**/Cargo.toml#lib.harness"
  - "**/Cargo.toml#lib.doctest"
  - "**/Cargo.toml#package.autotests"
reports:
  - when: "."
    line: '^test (?<id>.+?)(?: \(line \d+\))? \.\.\. (?:(?<passed>ok)|(?<failed>FAILED)|(?<skipped>ignored.*))$'
syntax:
  - files: "**/*.rs"
    assertion: '\b(?:debug_)?assert\w*!'
    declaration: '#\[(?:\w+::)?test\b'
    inline: '^([ \t]*)#\[(?:\w+::)?test\b[\s\S]*?\bfn (?<name>\w+)(?:[^\n]*\}[ \t]*$|[\s\S]*?^\1\})'
litter: ["/target/"]
dependencyFiles:
  ["**/Cargo.lock", "**/Cargo.toml#dependencies", "**/Cargo.toml#dev-dependencies", "**/Cargo.toml#workspace"]
setup:
  - { when: ["Cargo.toml#dependencies", "Cargo.toml#dev-dependencies", "Cargo.toml#workspace"], run: cargo fetch }
toolchains: ["~/.rustup", "~/.cargo/bin", "~/.cargo/config.toml"]
packageCaches: ["~/.cargo/registry", "~/.cargo/git"]
buildCaches: [target]
env: [RUSTUP_HOME, RUSTUP_TOOLCHAIN, RUSTFLAGS]
registries:
  hosts: [index.crates.io, static.crates.io]
  files:
    - { file: "~/.cargo/config.toml", pattern: '^(?:registry|index)\s*=(.*)' }
