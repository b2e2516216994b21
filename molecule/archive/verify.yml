---
- name: Verify the host
  hosts: node
  gather_facts: false
  tasks:
    - name: Look at the path
      ansible.builtin.stat:
        path: /opt/tool/bin/tool
        get_mime: false
        get_attributes: false
      register: found

    - name: Check what is there
      ansible.builtin.assert:
        that:
          - found.stat.size == 5
          - found.stat.mode == "0755"
