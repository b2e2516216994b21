---
- name: Bring the module to its state
  keel.host.kernel_module:
    config: "{{ keel_config.namespace | default('default') }}/{{ keel_config.name | default([module] | flatten | first) }}"
    module: "{{ module }}"
    options: "{{ options | default(omit) }}"
    state: "{{ state | default('present') }}"
    sensitive: "{{ keel_sensitive | default(false) }}"
