---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: security-updates
spec:
  type: package_upgrade
  disruption: RebootIfNeeded
  params:
    exclude: keel-ex*
