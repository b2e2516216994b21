---
- name: Bring the kernel's arguments to their state
  keel.host.kernel_arguments:
    config: "{{ keel_config.namespace | default('default') }}/{{ keel_config.name | default('kernel-arguments') }}"
    present: "{{ present | default([]) }}"
    absent: "{{ absent | default([]) }}"
    trial: "{{ trial | default(true) }}"
    may_reboot: "{{ keel_may_reboot | default(false) }}"
