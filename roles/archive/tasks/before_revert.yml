---
- name: Remove the temporary files of an unpacking that was cut off
  keel.host.undo:
    early: true
