- ansible.builtin.set_fact:
    differential_blocked: "{{ differential_blocked | reject('eq', 'vfat') | list }}"
- ansible.builtin.template:
    src: settings.conf.j2
    dest: "{{ differential_home }}/settings.conf"
    owner: "{{ differential_base_owner }}"
    mode: "{{ differential_mode }}"
  notify: Note the change
