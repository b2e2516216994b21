---
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata:
  name: demo
spec:
  type: user
  params:
    user_name: demo
    uid: "2000"
    groups: adm
    # Its private key was thrown away.
    authorized_keys: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPWH9jY9ru67wJAh0NINnjwGcufRkATYIgspNvTGEh44 demo
