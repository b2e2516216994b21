# Install one version of a vendor's package, and block a vulnerable module. Create the ConfigMap first:
#   kubectl -n keel-system create configmap vendor-key --from-file=key.asc
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: baseline, namespace: keel-system}
spec:
  valuesFrom:
    - {name: key, configMapKeyRef: {name: vendor-key, key: key.asc}}
  steps:
    - name: block-dccp # First, so that it holds even while the vendor's server is down.
      type: kernel_module
      params: {module: dccp, state: blocked}
    - name: repository
      type: package_repository
      when: '{{ ne .Node.OS "flatcar" }}'
      params:
        repository_name: vendor
        url: https://packages.example.com/{{ if eq .Node.OS "ubuntu" "debian" }}deb{{ else }}rpm{{ end }}
        suite: stable # Only apt reads this and the next.
        components: main
        key: "{{ .Values.key }}"
    - name: package
      type: package
      when: '{{ ne .Node.OS "flatcar" }}'
      params:
        package_name: vendor-agent
        version: "1.0"
        hold: "true" # On RHEL, this needs python3-dnf-plugin-versionlock.
