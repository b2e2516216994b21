{{- if (.Values.openshift).enabled }}
{{- $agent := list . "agent" }}
# The controller and the webhook need none: they are written for OpenShift's default, restricted-v2.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  {{- include "keel.clusterMetadata" $agent | nindent 2 }}
allowPrivilegedContainer: true
allowPrivilegeEscalation: true
allowHostDirVolumePlugin: true
allowHostNetwork: true
allowHostPorts: true
allowHostPID: true
allowHostIPC: true
allowedCapabilities: ["*"]
readOnlyRootFilesystem: false
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: ["*"]
volumes: ["*"]  # roles.volumes may be of any kind.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: keel-use-scc
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: keel}
rules:
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [keel-agent], verbs: [use]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: keel-use-scc
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: keel}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keel-use-scc}
{{ include "keel.subjects" $agent }}
{{- end }}
