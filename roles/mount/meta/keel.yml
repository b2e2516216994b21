---
version: 1
gather_facts: false
footprint:
  files_only: true
  owns: ["/etc/systemd/system/{path|systemd_escape}.mount"]
params:
  path:
    rules:
      - pattern: '(?:/++(?!\.\.?(?:/|\Z))[^/\x00-\x1f\x7f]++)++(?<![\s\\])/*+'
        message: Name a directory by its absolute path, with no "." or "..", as in /mnt/data.
  what:
    required_unless: {state: absent}
    rules:
      - pattern: '(?![\s-])[^\x00-\x1f\x7f]+(?<![\s\\])'
        message: Name the source on one line, as in LABEL=data, /dev/vdb1 or tmpfs.
  fstype:
    rules:
      - pattern: '([a-z0-9][a-z0-9_.-]{0,63})?'
        message: Give one type, as in ext4.
      - pattern: '(?!(swap|r?bind)\Z).*'
        message: That is no file system. For a bind mount, put bind in options.
  options:
    rules:
      - pattern: '(?!\s)(?!.*(?:,\s|\s,))[^\x00-\x1f\x7f]*(?<![\s\\])'
        message: Write them on one line, with commas and no spaces, as in noatime,nodev.
      - pattern: '(?!(?:.*,)?(?:noauto|remount|move|fail)(?:,|\Z)).*'
        message: This type mounts now and at each boot. Remove noauto, remount, move and fail.
      - pattern: '(?!(?:.*,)?x-systemd\.(?!(?:before|after|requires|required-by)=)).*'
        message: Of the x-systemd options, use only before=, after=, requires= and required-by=.
rollback:
  with_revert: true
