# When nodes may reboot, and how many at once. See docs/how-to/from-kured.md.
apiVersion: keel.tlspu.io/v1
kind: KeelConfig
metadata: {name: maintenance, namespace: keel-system}
spec:
  maintenance:
    budgets:
      - {maxUnavailable: 1}
    windows:
      - {days: [Sat, Sun], start: "02:00", duration: 4h, timeZone: Europe/Berlin}
