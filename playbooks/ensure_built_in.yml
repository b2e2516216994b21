---
# ensure.yml for a role that has no handlers, facts or vars to check. Even a task that is skipped costs time.
- name: Ensure one NodeConfig
  hosts: all
  gather_facts: false
  tasks:
    - name: Run the type's role
      ansible.builtin.import_role:
        name: "{{ keel_role }}"
        tasks_from: "{{ keel_tasks | default('main') }}"
        rolespec_validate: false
