# Installs nothing. Drains and reboots each node whose own updates need that. See docs/how-to/from-kured.md.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: reboot-when-needed, namespace: keel-system}
spec:
  type: package_upgrade
  params: {upgrade: none}
  disruption: RebootIfNeeded
  interval: 1h
