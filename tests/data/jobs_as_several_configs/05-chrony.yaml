# Prefer the time server in the node's own zone. The distribution's servers stay, as a fallback.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: remove-timesyncd, namespace: keel-system}
spec:
  type: package # chrony conflicts with it here, and the package type removes nothing unasked.
  when: '{{ eq .Node.OS "ubuntu" "debian" }}'
  params:
    package_name: systemd-timesyncd
    state: absent
---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: chrony-package, namespace: keel-system}
spec:
  type: package
  when: '{{ ne .Node.OS "flatcar" }}'
  dependsOn: [{name: remove-timesyncd}]
  params:
    package_name: chrony
---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: chrony-servers, namespace: keel-system}
spec:
  type: block
  when: '{{ ne .Node.OS "flatcar" }}' # It keeps time with systemd-timesyncd.
  dependsOn: [{name: chrony-package}]
  provides: [ntp]
  params:
    path: '/etc/{{ if eq .Node.OS "ubuntu" "debian" }}chrony/{{ end }}chrony.conf'
    content: |
      {{- $zone := index .Node.Labels "topology.kubernetes.io/zone" -}}
      server ntp.{{ default "global" $zone }}.example.com iburst prefer
    validate: chronyd -p -f %s # Parses, prints and exits. Needs chrony 4.
  services: ['{{ if eq .Node.OS "ubuntu" "debian" }}chrony{{ else }}chronyd{{ end }}']
