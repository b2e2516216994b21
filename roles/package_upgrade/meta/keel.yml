---
# No footprint: new updates appear with no change on the host, so no run can be skipped.
version: 1
gather_facts: false
follows: [defaultPackageInterval]
params:
  exclude:
    rules:
      - pattern: '([A-Za-z0-9*?\[][A-Za-z0-9_.+:*?!\[\]-]{0,200})?'
        message: Give names or globs, as in nvidia-*, one a line, with no version, comma or space.
disruption:
  pending_reason: UpgradesPending
  needs:
    - level: Drain
      message: An upgrade can restart any service, the network's too.
    - level: RebootIfNeeded
      when: {trial: "true"}
      message: A trial boot is a reboot.
rollback:
  why_not: Upgraded packages do not go back.
