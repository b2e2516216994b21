# Bind this with a ClusterRoleBinding. It is root on every node for whoever can also write NodeConfigs somewhere.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keel-configure-nodes
  labels: {app.kubernetes.io/name: keel}
rules:
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs], verbs: [configure-nodes]}
  # For `keel plan`. Results hold the contents of nodes' files, so they are in no lesser role.
  - {apiGroups: [keel.tlspu.io], resources: [nodeplanresults], verbs: [list, watch, deletecollection]}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [keel.tlspu.io], resources: [keelconfigs], verbs: [list]}
---
# Not part of `edit` or `admin`: a namespace's owners would be one missing policy away from root.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keel-edit
  labels: {app.kubernetes.io/name: keel}
rules:
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [keel.tlspu.io], resources: [keelconfigs], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigrevisions, noderollouts, nodereports], verbs: [get, list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [clustermaintenances, nodeadmissions], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeplans], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keel-view
  labels:
    app.kubernetes.io/name: keel
    {{- if .Values.rbac.aggregateToView }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs, keelconfigs, noderollouts, nodereports], verbs: [get, list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigrevisions], verbs: [get, list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [clustermaintenances, nodeadmissions], verbs: [get, list, watch]}
  {{- /* Kubernetes leaves Nodes out of `view`, and so does this. */}}
  {{- if not .Values.rbac.aggregateToView }}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  {{- end }}
