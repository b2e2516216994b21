---
- name: Verify the host
  hosts: node
  gather_facts: false
  tasks:
    - name: Ask the host about the account
      ansible.builtin.command: id demo
      changed_when: false
      register: account

    - name: Let the host's ssh-keygen read the keys
      ansible.builtin.command: ssh-keygen -l -f /home/demo/.ssh/authorized_keys
      changed_when: false
      register: listed

    - name: Check both
      ansible.builtin.assert:
        that:
          - account.stdout == "uid=2000(demo) gid=2000(demo) groups=2000(demo),4(adm)"
          - "'SHA256:g+NS0NTXwyWULjGe8ldJhBK78bUwAGT8sd4vtU7JuoM' in listed.stdout"
