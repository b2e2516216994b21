---
- name: Set the value
  keel.host.sysfs:
    config: "{{ keel_config.namespace | default('default') }}/{{ keel_config.name | default(path) }}"
    path: "{{ path }}"
    value: "{{ value }}"
