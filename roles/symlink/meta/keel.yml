---
version: 1
gather_facts: false
footprint:
  files_only: true
  owns: ["{path}/."]
  complete: true
params:
  path:
    rules:
      - pattern: '(?=/)[^\x00]*/(?!\.{0,2}\Z)[^/\x00]*'
        message: Use an absolute path that ends in the link's name, as in /usr/local/bin/tool.
  target:
    required_unless: {state: absent}
    rules:
      - pattern: '[^\x00\n]+'
        message: Give one path with no line break, as in /opt/tool/bin/tool.
