---
# The scenario's root is not booted, so this is what its next boot would mount.
- name: Verify the host
  hosts: node
  gather_facts: false
  tasks:
    - name: Ask systemd for the unit's name
      ansible.builtin.command: systemd-escape --path --suffix=mount /mnt/build-cache
      changed_when: false
      register: unit

    - name: Read the unit through the link that enables it
      ansible.builtin.command:
        argv: [cat, "/etc/systemd/system/local-fs.target.wants/{{ unit.stdout }}"]
      changed_when: false
      register: found

    - name: Check what it mounts
      ansible.builtin.assert:
        that:
          - "'Type=tmpfs' in found.stdout_lines"
          - "'Options=size=10%%,nodev' in found.stdout_lines"
