# To compare more, add a file to parts/. It must leave its result under /srv/differential, or in a file that the test lists.
- ansible.builtin.include_vars: "{{ ansible_facts.os_family }}.yml"
- ansible.builtin.include_tasks: "{{ part }}"
  loop: "{{ query('fileglob', role_path ~ '/tasks/parts/*.yml') | sort }}"
  loop_control: {loop_var: part}
