# Add gVisor as a second runtime. Pods choose it through a RuntimeClass with `handler: runsc`.
# For another release, change both URLs, and take each checksum from the .sha512 file beside its binary.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: gvisor, namespace: keel-system}
spec:
  when: '{{ ne .Node.OS "flatcar" }}' # Its config.toml is in the read-only /usr.
  steps:
    - name: runsc
      type: download
      timeout: 5m
      params:
        url: https://storage.googleapis.com/gvisor/releases/release/20251215.0/{{ .Node.Machine }}/runsc
        sha512: >-
          {{ if eq .Node.Arch "arm64" -}}
          5e7d6206bce4164c9109d37dfb0b169d1c59cc256910de42799a868c3f9ba5560ef5c05c0de3fad4f0856f906463588ff25c9bce3b25e0d3f20874521dffe767
          {{- else -}}
          ea82bb66ce61a80adb6edaa61e2f2b1cd6339c504a55dd6663555010ed7f96c6234ac787bd9ecdb29ed4058e806e829fa45f14093466913dafc44d56055a5acb
          {{- end }}
        path: /usr/local/bin/runsc
        mode: "0755" # It starts itself again as nobody.
    - name: shim
      type: download
      timeout: 5m
      params:
        url: https://storage.googleapis.com/gvisor/releases/release/20251215.0/{{ .Node.Machine }}/containerd-shim-runsc-v1
        sha512: >-
          {{ if eq .Node.Arch "arm64" -}}
          2b3a00ec2d646a1c26c1944781b5caf039ce7035dd72281ccff8e244af55606e01667de311febee1a0a03ebd2633af6ebb0ad72d27b8a966743ffe31563b3a5a
          {{- else -}}
          538a04d88a39de1679afd9868806bd5fdc63737a4871955fc8a8c8e183942c6cc3dbd6b34b2f5589f5f474b4826427f149d5c6abec4ca8d09db363ff5f149b4f
          {{- end }}
        path: /usr/local/bin/containerd-shim-runsc-v1
        mode: "0755"
    - name: runtime
      type: config_merge
      params:
        path: /etc/containerd/config.toml
        choose_by: version
        # runc is named too, since a list of runtimes can replace the built-in one.
        content: |
          --- 2
          [plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
          runc.runtime_type = "io.containerd.runc.v2"
          runsc.runtime_type = "io.containerd.runsc.v1"
          --- 3 4
          [plugins."io.containerd.cri.v1.runtime".containerd.runtimes]
          runc.runtime_type = "io.containerd.runc.v2"
          runsc.runtime_type = "io.containerd.runsc.v1"
        validate: containerd --config %s config dump
      services: [containerd] # New binaries alone need no restart.
  timeout: 1m
  healthCheck: # containerd also runs when its CRI plugin has failed.
    command: runsc --version && ctr plugins ls | grep -E '^io.containerd.grpc.v1 +cri .* ok'
  onFailureStrategy: rollback
  rollout: {maxUnavailable: 1, soak: 1m}
