---
- name: Bring the mount to its state
  keel.host.mount:
    path: "{{ path }}"
    what: "{{ what | default(omit) }}"
    fstype: "{{ fstype | default(omit) }}"
    options: "{{ options | default(omit) }}"
    state: "{{ state | default(omit) }}"
    sensitive: "{{ keel_sensitive | default(false) }}"
