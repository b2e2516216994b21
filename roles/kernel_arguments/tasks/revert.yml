---
- name: Take back the config's arguments
  keel.host.kernel_arguments:
    config: "{{ keel_config.namespace }}/{{ keel_config.name }}"
    trial: "{{ trial | default(true) }}"
    may_reboot: "{{ keel_may_reboot | default(false) }}"
