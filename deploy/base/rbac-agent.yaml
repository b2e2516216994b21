# Generated from deploy/chart/templates/rbac-agent.yaml by `make generate`. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "keel-system"
  name: keel-agent
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keel-agent
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: agent
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [keelconfigs], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeadmissions], verbs: [list, watch]}
  # In either status mode, so that a switch needs no particular order.
  - {apiGroups: [keel.tlspu.io], resources: [nodereports], verbs: [get, list, watch, create, update, delete]}
  # Only the policy keel-plan-results asks for this.
  - {apiGroups: [keel.tlspu.io], resources: [nodeplanresults], verbs: [answer-plans]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs], verbs: [get, list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs/status], verbs: [patch]}
  - {apiGroups: [keel.tlspu.io], resources: [completedrevisions], verbs: [list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeplans], verbs: [list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeplanresults], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keel-agent
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keel-agent}
subjects:
  - kind: ServiceAccount
    name: keel-agent
    namespace: "keel-system"
