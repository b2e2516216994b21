---
- name: Keep the directory
  keel.host.directory:
    path: "{{ path }}"
    mode: "{{ mode | default(omit) }}"
    owner: "{{ owner | default(omit, true) }}"
    group: "{{ group | default(omit, true) }}"
    state: "{{ state | default(omit, true) }}"
