---
- name: Verify the host
  hosts: node
  gather_facts: false
  tasks:
    - name: Read the config's file as update-grub does
      ansible.builtin.shell: . /etc/default/grub.d/zz-keel-default_hugepages.cfg; echo $GRUB_CMDLINE_LINUX_DEFAULT
      environment:
        GRUB_CMDLINE_LINUX_DEFAULT: quiet hugepages=8 console=ttyS0
      changed_when: false
      register: seen

    - name: Check the arguments and their order
      ansible.builtin.assert:
        that: seen.stdout == "console=ttyS0 hugepagesz=1G hugepages=32 hugepagesz=2M hugepages=1024"
