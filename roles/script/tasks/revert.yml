---
- name: Run the revert script
  keel.host.script:
    revert: "{{ revert | default('') }}"
