# What Longhorn, OpenEBS and other iSCSI storage need on a node, in order.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: iscsi, namespace: keel-system}
spec:
  provides: [iscsi] # Others can wait with dependsOn: [{role: iscsi}].
  steps:
    - name: package
      type: package
      when: '{{ ne .Node.OS "flatcar" }}' # Its image has the tools.
      params:
        package_name: '{{ if eq .Node.OS "ubuntu" "debian" }}open-iscsi{{ else }}iscsi-initiator-utils{{ end }}'
    - name: module
      type: kernel_module
      params: {module: iscsi_tcp}
    - name: service
      type: service
      params: {unit: iscsid.service, enabled: "true", state: started}
