---
- name: Revert what was noted
  keel.host.undo:
