---
version: 1
gather_facts: false
footprint:
  files_only: true
  owns: ["{path}/."]
  reads_with:
    owner: [/etc/passwd, /usr/lib/passwd, /usr/share/baselayout/passwd]
    group: [/etc/group, /usr/lib/group, /usr/share/baselayout/group]
  complete: true
params:
  path:
    rules:
      - pattern: '(?=/)[^\x00]*/(?!\.{1,2}/*\Z)[^/\x00]+/*'
        message: Use an absolute path that ends in the directory's name, as in /var/lib/app.
  mode:
    rules:
      - pattern: '(0o|0)?[0-7]{1,4}'
        message: Use octal digits, 0 to 7, as in "0755".
  owner:
    rules:
      - pattern: '[^:\s\x00]*'
        message: Give one user's name or number. The group goes in group.
  group:
    rules:
      - pattern: '[^:\s\x00]*'
        message: Give one group's name or number.
