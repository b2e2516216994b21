---
- name: Verify the host
  hosts: node
  gather_facts: false
  tasks:
    - name: Look at the path
      ansible.builtin.stat:
        path: /usr/local/bin/tool
        get_mime: false
        get_attributes: false
      register: found

    - name: Check what is there
      ansible.builtin.assert:
        that:
          - found.stat.islnk
          - found.stat.lnk_target == "/opt/tool/bin/tool"
