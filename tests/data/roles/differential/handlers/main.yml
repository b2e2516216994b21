- name: Note the change
  ansible.builtin.shell: echo handled >> {{ differential_home }}/handled
