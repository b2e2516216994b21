---
- name: Keep the account and its keys
  keel.host.user:
    config: "{{ keel_config.namespace | default('default') }}/{{ keel_config.name | default('user') }}"
    name: "{{ user_name }}"
    uid: "{{ uid | default(omit) }}"
    system: "{{ system | default(omit) }}"
    groups: "{{ user_groups | default(omit) }}"
    shell: "{{ shell | default(omit) }}"
    home: "{{ home | default(omit) }}"
    authorized_keys: "{{ authorized_keys | default([]) | join('\n') }}"
    exclusive: "{{ exclusive | default(omit) }}"
    state: "{{ state | default(omit) }}"
