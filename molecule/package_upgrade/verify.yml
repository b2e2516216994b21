---
- name: Verify the host
  hosts: node
  gather_facts: false
  tasks:
    - name: Read the package's file
      ansible.builtin.slurp:
        src: /usr/share/keel-demo/version
      register: installed

    - name: Check that it has the security update
      ansible.builtin.assert:
        that: installed.content | b64decode | trim == "2.0"
