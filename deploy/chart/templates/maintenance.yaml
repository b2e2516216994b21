{{- if (.Values.maintenance).enabled }}
{{- range $component := list "controller" "agent" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keel-{{ $component }}-maintenance
  labels:
    {{- include "keel.labels" $component | nindent 4 }}
rules:
  {{- if eq $component "agent" }}
  - {apiGroups: [keel.tlspu.io], resources: [nodeadmissions/status], verbs: [patch]}
  {{- else }}
  - {apiGroups: [keel.tlspu.io], resources: [clustermaintenances], verbs: [list, create, update]}
  # Only the policy keel-controller-taint asks for this.
  - {apiGroups: [keel.tlspu.io], resources: [clustermaintenances], verbs: [cordon-nodes]}
  {{- /* The pods of one node, but RBAC cannot say so. */}}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  {{- /* To name the one that blocks a drain. */}}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keel-{{ $component }}-maintenance
  labels:
    {{- include "keel.labels" $component | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keel-{{ $component }}-maintenance}
{{ include "keel.subjects" (list $ $component) }}
{{- end }}
{{- if .Values.policies.ownNode }}
---
{{ include "keel.policy" "keel-own-admission" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeadmissions/status], operations: [UPDATE]}
  {{- include "keel.agentPolicy" . | nindent 2 }}
  validations:
    - expression: variables.node != '' && request.name == variables.node
      reason: Forbidden
      message: An agent answers only in the NodeAdmission that has its own node's name.
{{- include "keel.bindings" (list "keel-own-admission") }}
{{- end }}
{{- end }}
