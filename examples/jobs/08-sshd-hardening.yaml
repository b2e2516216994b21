# Allow SSH logins by key only, and none as root. Check first that another user can log in with a key.
# A Match block keeps its exceptions. `sshd -T -C user=NAME` shows what holds for one user.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: sshd-hardening, namespace: keel-system}
spec:
  type: file
  params:
    path: /etc/ssh/sshd_config.d/00-hardening.conf # sshd keeps the first value that it reads.
    mode: "0600"
    content: |
      PermitRootLogin no
      PasswordAuthentication no
      KbdInteractiveAuthentication no
      X11Forwarding no
    # RHEL 8 does not read the directory. On Ubuntu, sshd -t needs /run/sshd, which only a running sshd has.
    validate: |
      sh -ec '
        grep -Eiq "^Include.*sshd_config\.d/" /etc/ssh/sshd_config ||
          { echo "/etc/ssh/sshd_config does not include sshd_config.d." >&2; exit 1; }
        mkdir -p -m 755 /run/sshd
        sshd -t -f "$0"
      ' %s
  services: ['{{ if eq .Node.OS "ubuntu" "debian" }}ssh{{ else }}sshd{{ end }}']
  serviceAction: Reload # Sessions stay open, and an sshd that waits for its socket stays stopped.
