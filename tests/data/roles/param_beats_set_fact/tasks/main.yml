# The role corrects its input, which it cannot do to an extra var.
- ansible.builtin.set_fact:
    blocked: "{{ blocked | difference(['vfat']) }}"
- ansible.builtin.assert: {that: "'vfat' not in blocked", fail_msg: "blocked is still {{ blocked }}"}
