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
---
# containerd reads the trust store only once. ca_certificate cannot roll back, so the restart goes with a file that
# changes when the certificate does. A rollback restores that file and restarts containerd; the certificate stays.
apiVersion: keel.tlspu.io/v1
kind: NodeConfig
metadata: {name: company-ca-containerd, namespace: keel-system}
spec:
  type: file
  dependsOn: [{name: company-ca}]
  valuesFrom:
    - {name: certificate, configMapKeyRef: {name: company-ca, key: ca.crt}}
  params:
    path: /etc/containerd/company-ca.crt
    content: "{{ .Values.certificate }}"
  services: [containerd]
  timeout: 1m
  healthCheck: # containerd also runs when its CRI plugin has failed.
    command: ctr plugins ls | grep -E '^io.containerd.grpc.v1 +cri .* ok'
  onFailureStrategy: rollback
  rollout: {maxUnavailable: 1, soak: 1m}
