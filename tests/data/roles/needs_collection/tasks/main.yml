# A task that never runs must still resolve.
- ansible.posix.sysctl: {name: net.ipv4.ip_forward, value: "1"}
  when: false
- ansible.builtin.debug: {msg: loaded}
