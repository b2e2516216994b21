---
- name: Stop and disable the unit while its file is there
  keel.host.undo:
    early: true
