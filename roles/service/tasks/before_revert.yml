---
- name: Stop and disable the unit while an earlier step's file is there
  keel.host.undo:
    early: true
  when: keel_rolling_back | default(false)
