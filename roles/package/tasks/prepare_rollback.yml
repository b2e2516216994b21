---
- name: Fetch the packages that a rollback would need
  ansible.builtin.import_tasks: main.yml
  vars:
    package_prepare_rollback: true
