---
version: 1
gather_facts: false
footprint:
  owns: [] # The state is systemd's, and no file shows it.
params:
  unit:
    rules:
      - pattern: '[A-Za-z0-9:_\\][A-Za-z0-9:_.\\@-]{0,254}'
        message: Name one unit, such as containerd.service.
      - pattern: '(?!.*@(\.[a-z]+)?\Z).*'
        message: That is a template. Put an instance after the @.
refuse:
  - when: {masked: "true", state: started}
    message: cannot go with state started. Remove one of them.
  - when: {masked: "true", enabled: "true"}
    message: cannot go with enabled. Remove one of them.
rollback:
  with_revert: true
