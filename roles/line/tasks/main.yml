---
- name: Edit the line
  keel.host.line:
    path: "{{ path }}"
    line: "{{ line }}"
    match: "{{ match | default(omit, true) }}"
    before: "{{ before | default(omit, true) }}"
    validate: "{{ validate | default(omit, true) }}"
    create: "{{ create | default(omit, true) }}"
    mode: "{{ mode | default(omit) }}"
    state: "{{ state | default(omit, true) }}"
    sensitive: "{{ keel_sensitive | default(false) }}"
