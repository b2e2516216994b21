# Install one version of a vendor's package, and block a vulnerable module. Create the ConfigMap first:
#   kubectl -n keel-system create configmap vendor-key --from-file=key.asc
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: vendor-repository, namespace: keel-system}
spec:
  type: package_repository
  when: '{{ ne .Node.OS "flatcar" }}'
  valuesFrom:
    - {name: key, configMapKeyRef: {name: vendor-key, key: key.asc}}
  params:
    repository_name: vendor
    url: https://packages.example.com/{{ if eq .Node.OS "ubuntu" "debian" }}deb{{ else }}rpm{{ end }}
    suite: stable # Only apt reads this and the next.
    components: main
    key: "{{ .Values.key }}"
---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: vendor-agent, namespace: keel-system}
spec:
  type: package
  when: '{{ ne .Node.OS "flatcar" }}'
  dependsOn: [{name: vendor-repository}]
  params:
    package_name: vendor-agent
    version: "1.0"
    hold: "true" # On RHEL, this needs python3-dnf-plugin-versionlock.
---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: block-dccp, namespace: keel-system}
spec:
  type: kernel_module
  params:
    module: dccp
    state: blocked
