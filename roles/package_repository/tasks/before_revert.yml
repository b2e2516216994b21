---
- name: Stop including the file that is about to go
  keel.host.undo:
    early: true
