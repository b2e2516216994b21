# Pull docker.io images through a mirror that needs a password. Create the Secret first:
#   kubectl -n keel-system create secret generic registry-mirror --from-literal=username=nodes --from-literal=password=...
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: registry-mirror, namespace: keel-system}
spec:
  valuesFrom:
    - {name: username, secretKeyRef: {name: registry-mirror, key: username}}
    - {name: password, secretKeyRef: {name: registry-mirror, key: password}}
  steps:
    - name: config-path # First, so that a node that fails its validate has nothing to roll back.
      type: config_merge
      when: '{{ ne .Node.OS "flatcar" }}' # Its config.toml is in the read-only /usr.
      params:
        path: /etc/containerd/config.toml
        choose_by: version # The file's own, which names the table. containerd 2 reads version 2 as well.
        content: |
          --- 2
          [plugins."io.containerd.grpc.v1.cri".registry]
          config_path = "/etc/containerd/certs.d"
          --- 3 4
          [plugins."io.containerd.cri.v1.images".registry]
          config_path = "/etc/containerd/certs.d"
        # With the older registry settings too, containerd would start without its CRI plugin.
        validate: |
          sh -ec '
            ! grep -Eq "^[^#]*registry\.(mirrors\.|configs\..*\.tls)" "$0" ||
              { echo "Move registry.mirrors and TLS settings to hosts.toml first." >&2; exit 1; }
            containerd --config "$0" config dump >/dev/null
          ' %s
      services: [containerd]
    - name: hosts
      type: file
      params:
        # containerd reads this file at each pull, so a new password needs no restart.
        path: /etc/containerd/certs.d/docker.io/hosts.toml
        mode: "0600"
        content: |
          server = "https://registry-1.docker.io"

          [host."https://mirror.example.com"]
          capabilities = ["pull", "resolve"]

          [host."https://mirror.example.com".header]
          Authorization = "Basic {{ printf "%s:%s" .Values.username .Values.password | b64enc }}"
  timeout: 1m
  healthCheck: # containerd also runs when its CRI plugin has failed.
    command: ctr plugins ls | grep -E '^io.containerd.grpc.v1 +cri .* ok'
  onFailureStrategy: rollback
  rollout: {maxUnavailable: 1, soak: 1m}
