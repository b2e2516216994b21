---
version: 1
gather_facts: false
footprint:
  files_only: true
  owns:
    - /etc/default/grub.d/zz-keel-{keel_config_namespace}_{keel_config_name}.cfg
  reads:
    - /boot/grub/grub.cfg
params:
  present: &arguments
    rules:
      - pattern: '(?:[A-Za-z_]|[0-9][A-Za-z0-9_-]*\.)[A-Za-z0-9_.-]*(?:=[A-Za-z0-9_.,:/@+=%^!*()\[\]-]*)?'
        message: Write one argument a line, as in nosmt or isolcpus=1,3. It can hold no space, quote, $ or ;.
      - pattern: "(?!(?:root|nfsroot|ro|rw|init|rdinit|initrd|noinitrd|BOOT[_-]IMAGE|keel\\.[^=]*\
          |[sS]|single|emergency|rescue|break|rd\\.break|(?:rd\\.)?systemd\\.unit)(?:=|\\Z)).*"
        message: That argument decides what the node boots into, which Keel leaves alone. Remove it.
  absent: *arguments
rollback:
  why_not: The arguments take effect only at a boot. The trial boot falls back by itself.
disruption:
  needs:
    - level: RebootIfNeeded
      message: The kernel reads its arguments only when it boots.
