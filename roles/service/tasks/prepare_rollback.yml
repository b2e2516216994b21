---
- name: Note whether the unit runs before the first step
  keel.host.unit_state:
    unit: "{{ unit }}"
    prepare_rollback: true
