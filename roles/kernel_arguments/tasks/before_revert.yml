---
- name: Pin this boot, or refuse, while the config's file is still there
  ansible.builtin.import_tasks: revert.yml
