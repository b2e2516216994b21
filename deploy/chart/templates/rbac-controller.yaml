{{- $controller := list . "controller" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "keel.metadata" $controller | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "keel.clusterMetadata" $controller | nindent 2 }}
rules:
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs], verbs: [list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs/status, keelconfigs/status], verbs: [patch]}
  - {apiGroups: [keel.tlspu.io], resources: [keelconfigs], verbs: [list, watch]}
  {{- /* Which nodes match, and the current revision. */}}
  - {apiGroups: [""], resources: [nodes, configmaps], verbs: [list, watch]}
  # For the finalizer of deletionPolicy: Revert.
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs], verbs: [patch]}
  # For the taint of requiredForScheduling.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- /* For rollouts: who is changing, who is admitted, and what waiting and new nodes enforce. */}}
  - {apiGroups: [keel.tlspu.io], resources: [noderollouts], verbs: [list, create, update, delete]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeadmissions], verbs: [list, watch, create, patch]}
  - {apiGroups: [keel.tlspu.io], resources: [completedrevisions], verbs: [list, watch, create, update, delete]}
  {{- /* For keel history and keel undo. */}}
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigrevisions], verbs: [list, create, patch, delete]}
  {{- /* To remove expired plans. */}}
  - {apiGroups: [keel.tlspu.io], resources: [nodeplans], verbs: [list, watch, delete]}
  {{- /* To sum them up, and remove those of deleted Nodes. */}}
  - {apiGroups: [keel.tlspu.io], resources: [nodereports], verbs: [list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "keel.clusterMetadata" $controller | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keel-controller}
{{ include "keel.subjects" $controller }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "keel.metadata" $controller | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [keel-controller], verbs: [get, update]}
  # RBAC cannot limit a create to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "keel.metadata" $controller | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keel-controller}
{{ include "keel.subjects" $controller }}
