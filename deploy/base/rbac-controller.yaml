# Generated from deploy/chart/templates/rbac-controller.yaml by `make generate`. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "keel-system"
  name: keel-controller
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keel-controller
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: controller
rules:
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs], verbs: [list, watch]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs/status, keelconfigs/status], verbs: [patch]}
  - {apiGroups: [keel.tlspu.io], resources: [keelconfigs], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes, configmaps], verbs: [list, watch]}
  # For the finalizer of deletionPolicy: Revert.
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigs], verbs: [patch]}
  # For the taint of requiredForScheduling.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  - {apiGroups: [keel.tlspu.io], resources: [noderollouts], verbs: [list, create, update, delete]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeadmissions], verbs: [list, watch, create, patch]}
  - {apiGroups: [keel.tlspu.io], resources: [completedrevisions], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeconfigrevisions], verbs: [list, create, patch, delete]}
  - {apiGroups: [keel.tlspu.io], resources: [nodeplans], verbs: [list, watch, delete]}
  - {apiGroups: [keel.tlspu.io], resources: [nodereports], verbs: [list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keel-controller
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keel-controller}
subjects:
  - kind: ServiceAccount
    name: keel-controller
    namespace: "keel-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "keel-system"
  name: keel-controller
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: controller
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [keel-controller], verbs: [get, update]}
  # RBAC cannot limit a create to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "keel-system"
  name: keel-controller
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keel-controller}
subjects:
  - kind: ServiceAccount
    name: keel-controller
    namespace: "keel-system"
