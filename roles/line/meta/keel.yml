---
version: 1
gather_facts: false
footprint:
  files_only: true
  edits: ["{path}"]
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
  line:
    rules:
      - pattern: '[^\r\n]*'
        message: It holds a line break. For several lines use the type block; for one, write it without YAML's |.
      - pattern: '.+'
        message: Give the line's text.
