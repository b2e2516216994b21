---
- name: Undo what was noted
  keel.host.undo:
