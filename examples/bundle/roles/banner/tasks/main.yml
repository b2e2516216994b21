- name: Write the banner
  ansible.builtin.template:
    src: banner.j2
    dest: /etc/banner
    mode: "0644"
