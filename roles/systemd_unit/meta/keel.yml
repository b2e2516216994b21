---
version: 1
gather_facts: false
footprint:
  files_only: true
  owns: ["/etc/systemd/system/{unit}", "/etc/systemd/system/{unit}.d/{dropin}.conf"]
  unless: {"/etc/systemd/system/{unit}": dropin}
params:
  content:
    required_unless: {state: absent}
  unit:
    rules:
      - pattern: '[A-Za-z0-9:_\\][A-Za-z0-9:_.\\@-]{0,252}'
        message: Name one unit, such as backup.service.
      - pattern: '.*\.(service|socket|target|device|mount|automount|swap|timer|path|slice|scope)'
        message: End the name with the unit's kind, as in backup.service.
  dropin:
    rules:
      - pattern: '[A-Za-z0-9_][A-Za-z0-9_.-]{0,249}'
        message: Use letters, digits, dots, hyphens and underscores, as in 50-limits.
      - pattern: '(?!.*\.conf\Z).*'
        message: Leave out .conf, which Keel adds.
refuse:
  - when: {enabled: "true", state: absent}
    message: cannot go with state absent. Remove it.
  - when: {active: "true", state: absent}
    message: cannot go with state absent. Remove it.
  - when: {enabled: ".+", dropin: ".+", state: absent}
    message: cannot go with a drop-in that is absent. Use a config of the type service.
  - when: {active: ".+", dropin: ".+", state: absent}
    message: cannot go with a drop-in that is absent. Use a config of the type service.
  - when: {enabled: ".+", unit: '.*@\.[a-z]+'}
    message: cannot go with a template. Enable an instance with a config of the type service.
  - when: {active: ".+", unit: '.*@\.[a-z]+'}
    message: cannot go with a template. Start an instance with a config of the type service.
rollback:
  possible: true
  with_revert:
    - when: {enabled: ".+"}
    - when: {active: ".+"}
    - when: {state: absent}
      unless: dropin
