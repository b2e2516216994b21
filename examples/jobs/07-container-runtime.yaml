# Add crun as a second runtime. Pods choose it through a RuntimeClass with `handler: crun`.
# The URL and both checksums are placeholders. Replace them with those of the release that you want.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: crun, namespace: keel-system}
spec:
  when: '{{ ne .Node.OS "flatcar" }}' # Its config.toml is in the read-only /usr.
  steps:
    - name: binary
      type: download
      timeout: 5m
      params:
        url: https://downloads.example.com/crun-1.21-linux-{{ .Node.Arch }}
        sha256: >-
          {{ if eq .Node.Arch "arm64" -}}
          1111111111111111111111111111111111111111111111111111111111111111
          {{- else -}}
          15a930ce6b2c2c4eab11e4018923e57585d89a72e4045b0a5041f98f5233a69f
          {{- end }}
        path: /usr/local/bin/crun
        mode: "0755"
    - name: runtime
      type: config_merge
      params:
        path: /etc/containerd/config.toml
        choose_by: version # The file's own, which names the tables. containerd 2 reads version 2 as well.
        # runc is named too, since a list of runtimes can replace the built-in one.
        content: |
          --- 2
          [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
          runtime_type = "io.containerd.runc.v2"
          [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.crun]
          runtime_type = "io.containerd.runc.v2"
          [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.crun.options]
          BinaryName = "/usr/local/bin/crun"
          SystemdCgroup = true
          --- 3 4
          [plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
          runtime_type = "io.containerd.runc.v2"
          [plugins."io.containerd.cri.v1.runtime".containerd.runtimes.crun]
          runtime_type = "io.containerd.runc.v2"
          [plugins."io.containerd.cri.v1.runtime".containerd.runtimes.crun.options]
          BinaryName = "/usr/local/bin/crun"
          SystemdCgroup = true
        validate: containerd --config %s config dump
      services: [containerd] # A new binary alone needs no restart.
  timeout: 1m
  healthCheck: # containerd also runs when its CRI plugin has failed.
    command: ctr plugins ls | grep -E '^io.containerd.grpc.v1 +cri .* ok'
  onFailureStrategy: rollback
  rollout: {maxUnavailable: 1, soak: 1m}
