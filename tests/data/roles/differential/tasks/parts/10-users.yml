- ansible.builtin.user:
    name: "{{ item.name }}"
    uid: "{{ differential_first_uid + index }}"
    shell: "{{ item.shell | default('/usr/sbin/nologin') }}"
    groups: "{{ item.groups | default(omit) }}"
    home: "{{ differential_home }}/{{ item.name }}"
  loop: "{{ differential_users }}"
  loop_control: {index_var: index}
