{{- $agent := list . "agent" }}
{{- define "keel.agentNamespacedRules" }}
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs], verbs: [get, list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs/status], verbs: [patch]}
  {{- /* What to enforce while it waits for a slot in a rollout. */}}
  - {apiGroups: [keel.tlspu.io], resources: [completedrevisions], verbs: [list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeplans], verbs: [list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeplanresults], verbs: [create]}
  {{- /* For watchConfigMaps, valuesFrom, contexts and bundles. It asks only for those named, but RBAC cannot say so. */}}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "keel.metadata" $agent | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "keel.clusterMetadata" $agent | nindent 2 }}
rules:
  {{- /* Its Node's labels, facts and pause. RBAC cannot limit a shared account to one Node each. */}}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [keelconfigs], verbs: [list, watch]}
  {{- /* The cluster's name and UID, as facts. */}}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  {{- /* Its slot in a rollout. */}}
  - {apiGroups: [keel.tlspu.io], resources: [nodeadmissions], verbs: [list, watch]}
  # In either status mode, so that a switch needs no particular order.
  - {apiGroups: [keel.tlspu.io], resources: [nodereports], verbs: [get, list, watch, create, update, delete]}
  # Only the policy keel-plan-results asks for this.
  - {apiGroups: [keel.tlspu.io], resources: [nodeplanresults], verbs: [answer-plans]}
  {{- if not .Values.agent.namespaces }}
  {{- include "keel.agentNamespacedRules" . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "keel.clusterMetadata" $agent | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keel-agent}
{{ include "keel.subjects" $agent }}
{{- range .Values.agent.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ quote . }}
  {{- include "keel.clusterMetadata" $agent | nindent 2 }}
rules:
  {{- include "keel.agentNamespacedRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: {{ quote . }}
  {{- include "keel.clusterMetadata" $agent | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keel-agent}
{{ include "keel.subjects" $agent }}
{{- end }}
{{- if and .Values.agent.namespaces (not (has .Release.Namespace .Values.agent.namespaces)) }}
---
# For the contexts that KeelConfigs name, and for plans that propose a KeelConfig.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: keel-read-contexts
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: keel}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeplans], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: keel-read-contexts
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: keel}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keel-read-contexts}
{{ include "keel.subjects" $agent }}
{{- end }}
