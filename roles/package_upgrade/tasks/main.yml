---
- name: Upgrade the packages
  keel.host.package_upgrade:
    upgrade: "{{ upgrade | default(omit) }}"
    exclude: "{{ exclude | default(omit) }}"
    trial: "{{ trial | default(keel_disruption | default('') in ['RebootIfNeeded', 'Reboot']) }}"
    may_reboot: "{{ keel_may_reboot | default(false) }}"
    prepares: "{{ keel_prepares | default(false) }}"
    rebooted: "{{ keel_rebooted_for | default([]) | length > 0 }}"
