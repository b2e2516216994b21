---
- name: Keep the link
  keel.host.symlink:
    path: "{{ path }}"
    target: "{{ target | default(omit) }}"
    state: "{{ state | default(omit, true) }}"
