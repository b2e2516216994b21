---
version: 1
gather_facts: false
footprint:
  files_only: true
  owns: ["/etc/sysctl.d/zz-keel-{keel_config_namespace}_{keel_config_name}.conf"]
params:
  settings:
    rules:
      - pattern: '(?:\s*+(?:(?:[#;]|-?[a-z][\w:@+-]*+(?:[./][\w:@+*-]++)++[ \t]*+=)[^\n]*+|-[a-z][\w:@+-]*+(?:[./][\w:@+-]++)++[ \t\r]*+(?![^\n])))*+\s*+'
        message: Write one key and its value on each line, as in vm.swappiness = 10.
      - pattern: '(?:.*\n)?[ \t]*-?[a-z].*'
        message: Give at least one key and its value.
rollback:
  with_revert: true
