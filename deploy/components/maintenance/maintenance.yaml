# Generated from deploy/chart/templates/maintenance.yaml by `make generate`. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keel-controller-maintenance
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: controller
rules:
  - {apiGroups: [keel.tlspu.io], resources: [clustermaintenances], verbs: [list, create, update]}
  # Only the policy keel-controller-taint asks for this.
  - {apiGroups: [keel.tlspu.io], resources: [clustermaintenances], verbs: [cordon-nodes]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keel-agent-maintenance
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: agent
rules:
  - {apiGroups: [keel.tlspu.io], resources: [nodeadmissions/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keel-controller-maintenance
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keel-controller-maintenance}
subjects:
  - kind: ServiceAccount
    name: keel-controller
    namespace: "keel-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keel-agent-maintenance
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keel-agent-maintenance}
subjects:
  - kind: ServiceAccount
    name: keel-agent
    namespace: "keel-system"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keel-own-admission
  labels: {app.kubernetes.io/name: keel}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeadmissions/status], operations: [UPDATE]}
  failurePolicy: Fail
  matchConditions:
    # By name alone, so that the policy still holds when kustomize moves the install to another namespace.
    - name: from-an-agent
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:keel-agent$')
  variables:
    # The API server reads this from the pod that the token is bound to.
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  validations:
    - expression: variables.node != '' && request.name == variables.node
      reason: Forbidden
      message: An agent answers only in the NodeAdmission that has its own node's name.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-own-admission
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-own-admission
  validationActions: [Deny]
