apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: null-default-bool
spec:
  type: null_default_bool
  vars:
    allow: false
