# Takes examples/jobs to a cluster that reaches only mirror.example.com. Create the Secrets of secrets.yaml first.
apiVersion: keel.tlspu.io/v1
kind: KeelConfig
metadata: {name: air-gapped, namespace: keel-system}
spec:
  packageRedirects:
    # Job 7. Its sha256 still holds.
    - oldPrefix: https://downloads.example.com/
      newPrefix: https://mirror.example.com/downloads/
      secretRef: {name: mirror-login}
      certSecretRef: {name: mirror-tls}
      timeout: 30s
    # Job 10. This mirror signs what it serves. For one that keeps the vendor's signatures, leave out verify.
    - oldPrefix: https://packages.example.com/
      newPrefix: https://mirror.example.com/vendor/
      secretRef: {name: mirror-login}
      certSecretRef: {name: mirror-tls}
      timeout: 30s
      verify:
        secretRef: {name: mirror-signing-key}
