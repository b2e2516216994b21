# What Longhorn needs on a node: iSCSI for its volumes, NFS for shared ones, and dm-crypt for encrypted ones.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: longhorn, namespace: keel-system}
spec:
  provides: [longhorn] # Others can wait with dependsOn: [{role: longhorn}].
  steps:
    - name: packages
      type: package
      when: '{{ ne .Node.OS "flatcar" }}' # Its image has the tools.
      params:
        package_name: |
          cryptsetup
          {{- if eq .Node.OSFamily "Debian" }}
          dmsetup
          nfs-common
          open-iscsi
          {{- else if eq .Node.OSFamily "Suse" }}
          device-mapper
          nfs-client
          open-iscsi
          {{- else }}
          device-mapper
          nfs-utils
          iscsi-initiator-utils
          {{- end }}
    - name: modules
      type: kernel_module
      params:
        module: |
          iscsi_tcp
          dm_crypt
          nfs
    - name: iscsid
      type: service
      params: {unit: iscsid.service, enabled: "true", state: started}
    - name: multipath
      type: file # multipathd would claim Longhorn's volumes. If your nodes run it, add services: [multipathd] here.
      params:
        path: /etc/multipath/conf.d/longhorn.conf
        content: |
          blacklist {
            device {
              vendor "IET"
              product "VIRTUAL-DISK"
            }
          }
