---
version: 1
gather_facts: false
footprint:
  files_only: true
  owns: ["{path}"]
  reads_with:
    owner: [/etc/passwd, /usr/lib/passwd, /usr/share/baselayout/passwd]
    group: [/etc/group, /usr/lib/group, /usr/share/baselayout/group]
  complete: true
params:
  path:
    rules:
      - pattern: '/.*'
        message: Use an absolute path, as in /etc/motd.
      - pattern: '[^\x00]*'
        message: A path cannot hold a NUL character. Remove it.
      - pattern: '.*/(?!\.{0,2}\Z)[^/]*'
        message: That names a directory. End the path with a file's name.
  mode:
    rules:
      - pattern: '(0o|0)?[0-7]{1,4}'
        message: Use octal digits, 0 to 7, as in "0644".
  validate:
    rules:
      - pattern: '|.*%s.*'
        message: Put %s where the new file's name goes, as in sshd -t -f %s.
  content:
    required_unless: {state: absent}
  owner:
    rules:
      - pattern: '[^:\s\x00]*'
        message: Give one user's name or number. The group goes in group.
  group:
    rules:
      - pattern: '[^:\s\x00]*'
        message: Give one group's name or number.
