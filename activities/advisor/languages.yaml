# `imports` are ast-grep rules that match the name of what is imported. A name's parts are split at `separator`.
# `relative` matches the start of a name that counts from the importing file, and `index` lists the files that stand
# for their folder. With `folders`, a name means a whole folder.
- &script
  name: JavaScript
  files: "**/*.{js,jsx,mjs,cjs}"
  separator: "/"
  relative: '^\.'
  onlyRelative: true
  index: [index]
  imports:
    - { kind: string, inside: { field: source, any: [{ kind: import_statement }, { kind: export_statement }] } }
    - { kind: string, inside: { kind: arguments, follows: { regex: "^(require|import)$" } } }
- { <<: *script, name: TypeScript, files: "**/*.{ts,mts,cts}" }
- { <<: *script, name: Tsx, files: "**/*.tsx" }
- name: python
  grammar: "@ast-grep/lang-python"
  files: "**/*.py"
  separator: "."
  relative: '^\.'
  index: [__init__]
  imports:
    - { kind: import_from_statement }
    - { kind: dotted_name, inside: { kind: import_statement, stopBy: end } }
  rewrite: ['^from\s+(\S*?)\.?\s+import\s+\(?\s*([\w*]+)[\s\S]*$', "$1.$2"]
- name: go
  grammar: "@ast-grep/lang-go"
  files: "**/*.go"
  separator: "/"
  folders: true
  imports:
    - { kind: interpreted_string_literal, inside: { kind: import_spec } }
- name: rust
  grammar: "@ast-grep/lang-rust"
  files: "**/*.rs"
  separator: "::"
  index: [mod]
  imports:
    - { kind: use_declaration }
    - { kind: mod_item, not: { has: { kind: declaration_list } } }
  rewrite: ['^(?:pub\S*\s+)?(?:use|mod)\s+(?:(?:crate|self|super)::)*([\w:]*\w)[\s\S]*$', "$1"]
- name: java
  grammar: "@ast-grep/lang-java"
  files: "**/*.java"
  separator: "."
  imports:
    - { kind: scoped_identifier, inside: { kind: import_declaration } }
