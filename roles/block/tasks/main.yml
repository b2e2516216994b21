---
- name: Edit the block
  keel.host.block:
    path: "{{ path }}"
    content: "{{ content }}"
    marker: "{{ marker | default(keel_config.name | default('block'), true) }}"
    before: "{{ before | default(omit, true) }}"
    validate: "{{ validate | default(omit, true) }}"
    create: "{{ create | default(omit, true) }}"
    mode: "{{ mode | default(omit) }}"
    state: "{{ state | default(omit, true) }}"
    sensitive: "{{ keel_sensitive | default(false) }}"
