# Generated from deploy/chart/templates/policy-configure-nodes.yaml by `make generate`. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keel-configure-nodes
  labels: {app.kubernetes.io/name: keel}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [keel.tlspu.io]
        apiVersions: ["*"]
        resources: [nodeconfigs, nodeplans]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: writes-the-spec
      expression: request.operation == 'CREATE' || object.spec != oldObject.spec
  validations:
    # Asked without a namespace, so no Role or RoleBinding can say yes.
    - expression: authorizer.group('keel.tlspu.io').resource('nodeconfigs').check('configure-nodes').allowed()
      reason: Forbidden
      message: A spec runs as root on the nodes. Ask for a ClusterRoleBinding to keel-configure-nodes.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keel-revert
  labels: {app.kubernetes.io/name: keel}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeconfigs], operations: [DELETE]}
  matchConditions:
    - name: begins-a-revert
      expression: >-
        dyn(oldObject).spec.?deletionPolicy.orValue('') == 'Revert' && !has(dyn(oldObject).metadata.deletionTimestamp)
  validations:
    # This is how a namespace is emptied. Some clusters give that controller every right.
    - expression: "!has(namespaceObject.metadata.deletionTimestamp) || request.?name.orValue('') != ''"
      reason: Forbidden
      message: >-
        Deleting a namespace does not undo a NodeConfig with deletionPolicy Revert.
        Delete that by its name, or set its deletionPolicy to Orphan.
    - expression: authorizer.group('keel.tlspu.io').resource('nodeconfigs').check('configure-nodes').allowed()
      reason: Forbidden
      message: >-
        Deleting a NodeConfig with deletionPolicy Revert changes the nodes.
        Someone with a ClusterRoleBinding to keel-configure-nodes has to delete it.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keel-completed-revisions
  labels: {app.kubernetes.io/name: keel}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [keel.tlspu.io]
        apiVersions: ["*"]
        resources: [completedrevisions]  # NodeRollouts and NodeAdmissions have no namespace, so no Role reaches them.
        operations: [CREATE, UPDATE, DELETE]
  variables:
    - name: verbs
      expression: >-
        {'CREATE': ['create'], 'UPDATE': ['update', 'patch'], 'DELETE': ['delete', 'deletecollection']}[request.operation]
  validations:
    - expression: >-
        authorizer.group('keel.tlspu.io').resource('completedrevisions').check(variables.verbs[0]).allowed() ||
        size(variables.verbs) > 1 &&
        authorizer.group('keel.tlspu.io').resource('completedrevisions').check(variables.verbs[1]).allowed()
      reason: Forbidden
      message: This object decides what runs as root on the nodes. Leave it to Keel's controller.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keel-plan-results
  labels: {app.kubernetes.io/name: keel}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeplanresults], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: writes-the-spec
      expression: request.operation == 'CREATE' || object.spec != oldObject.spec
  validations:
    # A name would not do: any namespace's admin can make a service account named keel-agent.
    - expression: authorizer.group('keel.tlspu.io').resource('nodeplanresults').check('answer-plans').allowed()
      reason: Forbidden
      message: Only Keel's agents answer a plan.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-configure-nodes
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-configure-nodes
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-revert
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-revert
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-completed-revisions
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-completed-revisions
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-plan-results
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-plan-results
  validationActions: [Deny]
