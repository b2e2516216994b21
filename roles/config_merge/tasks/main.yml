---
- name: Merge the fragment
  keel.host.config_merge:
    path: "{{ path }}"
    content: "{{ content }}"
    format: "{{ format | default(omit, true) }}"
    choose_by: "{{ choose_by | default(omit, true) }}"
    validate: "{{ validate | default(omit, true) }}"
    create: "{{ create | default(omit, true) }}"
    mode: "{{ mode | default(omit) }}"
    state: "{{ state | default(omit, true) }}"
    sensitive: "{{ keel_sensitive | default(false) }}"
