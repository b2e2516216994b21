# On the nodes labelled disk=data, mount a second disk at /mnt/data. Replace its name, in all three places.
# A disk with ext4 is mounted as it is. Any other is formatted only if every byte of it is zero, so the first run reads
# it all. Some clouds' encrypted disks read as noise when new, and are refused: run mkfs.ext4 on those yourself.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: data-disk, namespace: keel-system}
spec:
  nodeSelector:
    matchLabels: {disk: data}
  provides: [data-disk]
  steps:
    - name: file-system
      type: script
      timeout: 2h
      params:
        check: test "$(blkid --probe --output value --match-tag TYPE /dev/disk/by-id/virtio-data)" = ext4
        apply: |
          disk=/dev/disk/by-id/virtio-data
          test -b "$disk" || { echo "$disk is not a disk of this node" >&2; exit 1; }
          size=$(blockdev --getsize64 "$disk")
          # blkid would miss data that has no signature, such as a database's raw device.
          # The read can take hours, so the start is read again, in case another program has claimed the disk.
          for bytes in "$size" 4194304; do
            cmp -s -n "$bytes" "$disk" /dev/zero || { echo "$disk is not blank, so it is not formatted" >&2; exit 1; }
          done
          mkfs.ext4 -q -L data "$disk"
    - name: mount
      type: mount
      params:
        path: /mnt/data
        what: /dev/disk/by-id/virtio-data
        fstype: ext4
        options: noatime,nodev,nosuid
    - name: volumes
      type: directory # It is on the disk, so a hostPath volume of type Directory fails while that is missing.
      params: {path: /mnt/data/volumes, mode: "0755"}
