---
- name: Ensure one NodeConfig
  hosts: "{{ keel_hosts | default('node') }}"
  gather_facts: "{{ keel_gather_facts }}"
  # A task that fails after a write must not lose the handlers that the write notified.
  force_handlers: true
  tasks:
    - name: Notify the handlers that an earlier run left pending
      ansible.builtin.debug:
        msg: They run with the role's own.
      when: keel_has_pending_handlers
      changed_when: true
      notify: &pending "{{ (lookup('file', lookup('env', 'KEEL_PENDING_HANDLERS')) | from_json).handlers }}"
      tags: [keel_pending_handlers]

    - name: Check the vars that hold Jinja against the role's argument spec
      ansible.builtin.validate_argument_spec:
        argument_spec: "{{ keel_argument_spec }}"
      when: keel_argument_spec is defined
      tags: [keel_argument_spec]

    - name: Run the type's role
      ansible.builtin.import_role:
        name: "{{ keel_role }}"
        # A role of only dependencies has no tasks/main.yml to name.
        tasks_from: "{{ omit if keel_tasks | default('main') == 'main' else keel_tasks }}"
        # Keel has checked the params, and Ansible's check would expand and convert them.
        rolespec_validate: false

    - name: Notify those that only include_role has made known
      ansible.builtin.debug:
        msg: They run next.
      when: keel_has_pending_handlers
      changed_when: true
      notify: *pending
      tags: [keel_pending_handlers]
