name: node
manifests: ["**/package.json", "**/*.{js,mjs,cjs,ts,tsx}"]
checks:
  - { when: ["package.json#scripts.test"], run: npm test }
tests: ["**/test.{js,mjs,cjs,ts}", "**/test-*.{js,mjs,cjs,ts}", "**/*-test.{js,mjs,cjs,ts}"]
oracle:
  - "**/package.json#scripts"
  - "**/package.json#jest"
  - "**/package.json#mocha"
  - "**/package.json#ava"
  - "**/package.json#config"
  - "**/package.json#overrides"
  - "**/package.json#resolutions"
  - "**/{jest,vitest,vite,playwright,karma,ava,eslint,node}.{config,conf,setup,workspace}.*"
  - "**/.{mocharc,npmrc,yarnrc,taprc,c8rc,nycrc,eslintrc,eslintignore}*"
  - "**/{tsconfig*,biome}.json"
  - "**/node_modules/**"
scripts:
  - call: '\b(?:npm|pnpm|yarn|bun)(?: +(?:-s|--silent))?(?: +run(?:-script)?)?(?: +(?:-s|--silent))? +(?<name>[\w:.-]+)'
    in: package.json#scripts
    separator: "--"
reports:
  - when: '\bnode\b[^&|;]* --test\b'
    unless: "--test-reporter"
    env: { NODE_OPTIONS: "--test-reporter=tap" }
  - when: '(?:^|\n|npx )vitest\b[^&|;<>\n]*$'
    unless: "--reporter|--outputFile"
    append: "--reporter=default --reporter=junit --outputFile.junit={reports}/vitest.xml"
  - when: '(?:^|\n|npx )mocha\b[^&|;<>\n]*$'
    unless: '--reporter|-R\b'
    append: "--reporter tap"
  - when: '(?:^|\n|npx )jest\b[^&|;<>\n]*$'
    append: "--verbose"
    line: '^\s+(?:(?<passed>✓)|(?<failed>✕)|(?<skipped>○ skipped)) (?<id>.+?)(?: \(\d+ m?s\))?$'
syntax:
  - files: "**/*.{js,jsx,mjs,cjs,ts,tsx,mts,cts}"
    assertion: '\b(?:assert(?:\.\w+)*|expect|should)\s*\('
    declaration: '^\s*(?:await )?(?:test|it)(?:\.\w+)*\s*\('
    inline: '^if \(import\.meta\.vitest\) \{[\s\S]*?^\}'
    exit: '\bprocess\.(?:exit\(0?\)|exitCode ?= ?0)'
    noExit: void 0
unrunnable: ["Missing script: ", "Could not read package\\.json", "npx canceled due to missing packages"]
litter: ["node_modules/"]
borrow: ["**/node_modules"]
dependencyFiles:
  - "**/package.json#dependencies"
  - "**/package.json#devDependencies"
  - "**/package.json#optionalDependencies"
  - "**/package.json#workspaces"
  - "**/{package-lock.json,npm-shrinkwrap.json,yarn.lock,pnpm-lock.yaml,pnpm-workspace.yaml,bun.lock}"
setup:
  - { when: [pnpm-lock.yaml], run: pnpm install --no-frozen-lockfile }
  - { when: [yarn.lock], run: yarn install }
  - { when: [bun.lock], run: bun install }
  - when: ["package.json#dependencies", "package.json#devDependencies", "package.json#workspaces"]
    run: npm install --no-audit --no-fund
path: [node_modules/.bin]
toolchains: ["~/.cache/ms-playwright", "~/.cache/node/corepack"]
packageCaches: ["~/.npm/_cacache"]
registries:
  hosts: [registry.npmjs.org, registry.yarnpkg.com]
  env: [npm_config_registry, NPM_CONFIG_REGISTRY]
  files:
    - { file: "~/.npmrc", pattern: '^registry\s*=(.*)', as: npm_config_registry }
    - { file: .npmrc, pattern: '^registry\s*=(.*)', as: npm_config_registry }
    - { file: .npmrc, pattern: '^@.*:registry\s*=(.*)' }
