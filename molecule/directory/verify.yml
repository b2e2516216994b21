---
- name: Verify the host
  hosts: node
  gather_facts: false
  tasks:
    - name: Look at the path
      ansible.builtin.stat:
        path: /var/lib/app/shared
        get_mime: false
        get_attributes: false
      register: found

    - name: Check what is there
      ansible.builtin.assert:
        that:
          - found.stat.isdir
          - found.stat.mode == "2770"
