apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: param-beats-set-fact
spec:
  type: param_beats_set_fact
  vars:
    blocked: [cramfs, vfat]
