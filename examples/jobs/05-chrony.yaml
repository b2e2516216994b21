# Prefer the time server in the node's own zone. The distribution's servers stay, as a fallback.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: chrony, namespace: keel-system}
spec:
  when: '{{ ne .Node.OS "flatcar" }}' # It keeps time with systemd-timesyncd.
  provides: [ntp]
  steps:
    - name: remove-timesyncd
      type: package # chrony conflicts with it here, and the package type removes nothing unasked.
      when: '{{ eq .Node.OS "ubuntu" "debian" }}'
      params: {package_name: systemd-timesyncd, state: absent}
    - name: package
      type: package
      params: {package_name: chrony}
    - name: servers
      type: block
      params:
        path: '/etc/{{ if eq .Node.OS "ubuntu" "debian" }}chrony/{{ end }}chrony.conf'
        content: |
          {{- $zone := index .Node.Labels "topology.kubernetes.io/zone" -}}
          server ntp.{{ default "global" $zone }}.example.com iburst prefer
        validate: chronyd -p -f %s # Parses, prints and exits. Needs chrony 4.
      services: ['{{ if eq .Node.OS "ubuntu" "debian" }}chrony{{ else }}chronyd{{ end }}']
