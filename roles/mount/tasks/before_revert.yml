---
- name: Disable the unit while its file is there
  keel.host.undo:
    early: true
