---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: scratch
spec:
  type: mount
  params:
    path: /mnt/build-cache
    what: tmpfs
    options: size=10%,nodev
