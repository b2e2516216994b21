---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: hugepages
spec:
  type: kernel_arguments
  disruption: RebootIfNeeded
  params:
    present: |
      hugepagesz=1G
      hugepages=32
      hugepagesz=2M
      hugepages=1024
    absent: quiet
