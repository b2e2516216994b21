apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: raw-param
spec:
  type: raw_param
  vars:
    mail: false
