- ansible.builtin.copy: {src: notice.txt, dest: "{{ differential_home }}/", mode: "0444"}
- ansible.builtin.file: {src: notice.txt, dest: "{{ differential_home }}/link", state: link}
- ansible.builtin.lineinfile:
    path: "{{ differential_home }}/blocked"
    line: install {{ item }} /bin/false
    create: true
    mode: "0600"
  loop: "{{ differential_blocked }}"
  when: "'kube_node' in group_names"
  notify: Note the change
