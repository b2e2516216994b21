# Trust a company's certificate authority. Create the ConfigMap first:
#   kubectl -n keel-system create configmap company-ca --from-file=ca.crt
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: company-ca, namespace: keel-system}
spec:
  type: ca_certificate
  valuesFrom:
    - {name: certificate, configMapKeyRef: {name: company-ca, key: ca.crt}}
  params:
    certificate_name: company-ca
    content: "{{ .Values.certificate }}"
  services: [containerd] # It reads the trust store only once.
  timeout: 1m
  healthCheck: # containerd also runs when its CRI plugin has failed.
    command: ctr plugins ls | grep -E '^io.containerd.grpc.v1 +cri .* ok'
  onFailureStrategy: rollback
  rollout: {maxUnavailable: 1, soak: 1m}
