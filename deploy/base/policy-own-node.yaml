# Generated from deploy/chart/templates/policy-own-node.yaml by `make generate`. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keel-own-node
  labels: {app.kubernetes.io/name: keel}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeconfigs/status], operations: [UPDATE]}
  failurePolicy: Fail
  matchConditions:
    # By name alone, so that the policy still holds when kustomize moves the install to another namespace.
    - name: from-an-agent
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:keel-agent$')
  variables:
    # The API server reads this from the pod that the token is bound to.
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: old
      expression: dyn(oldObject).?status.orValue({})
    - name: new
      expression: dyn(object).?status.orValue({})
    - name: oldEntries
      expression: variables.old.?nodes.orValue({})
    - name: newEntries
      expression: variables.new.?nodes.orValue({})
    # Agents keep observedGeneration until a controller has written a summary.
    - name: agentFields
      expression: "has(variables.old.summary) ? ['nodes'] : ['nodes', 'observedGeneration']"
  validations:
    - expression: variables.node != ''
      reason: Forbidden
      message: This token names no node. Give the agent the token of its own pod.
    - expression: >-
        variables.oldEntries.all(name, name in variables.newEntries || name == variables.node) &&
        variables.newEntries.all(name, name == variables.node ||
        name in variables.oldEntries && variables.oldEntries[name] == variables.newEntries[name])
      reason: Forbidden
      messageExpression: "'The agent of ' + variables.node + ' may write no other entry of status.nodes.'"
    - expression: >-
        variables.old.all(field, field in variables.new || field in variables.agentFields) &&
        variables.new.all(field, field in variables.agentFields ||
        field in variables.old && variables.old[field] == variables.new[field])
      reason: Forbidden
      message: Outside status.nodes, only the controller writes the status.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keel-own-events
  labels: {app.kubernetes.io/name: keel}
spec:
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
      - {apiGroups: [events.k8s.io], apiVersions: [v1], resources: [events], operations: [CREATE]}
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
    # reportingInstance holds at most 128 characters.
    - expression: >-
        variables.node != '' &&
        object.regarding.kind == 'NodeConfig' && object.regarding.apiVersion.startsWith('keel.tlspu.io/') &&
        object.note.startsWith(variables.node + ':') &&
        object.reportingInstance == (size(variables.node) > 128 ? variables.node.substring(0, 128) : variables.node)
      reason: Forbidden
      message: An agent's Event must be about a NodeConfig, and name the agent's own node.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keel-own-results
  labels: {app.kubernetes.io/name: keel}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeplanresults], operations: [CREATE]}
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
    - expression: variables.node != '' && dyn(object).spec.node == variables.node
      reason: Forbidden
      message: An agent answers a plan only for its own node.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keel-own-report
  labels: {app.kubernetes.io/name: keel}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodereports], operations: [CREATE, UPDATE, DELETE]}
  failurePolicy: Fail
  matchConditions:
    # By name alone, so that the policy still holds when kustomize moves the install to another namespace.
    - name: from-an-agent
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:keel-agent$')
  variables:
    # The API server reads this from the pod that the token is bound to.
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: report
      expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"
    - name: owners
      expression: variables.report.metadata.?ownerReferences.orValue([])
  validations:
    - expression: variables.node != '' && variables.report.metadata.name == variables.node
      reason: Forbidden
      message: An agent writes only the NodeReport that has its own node's name.
    - expression: >-
        request.operation == 'DELETE' || size(variables.owners) == 1 && variables.owners.all(owner,
        owner.apiVersion == 'v1' && owner.kind == 'Node' && owner.name == variables.node &&
        owner.uid == variables.report.spec.nodeUID)
      reason: Forbidden
      message: A NodeReport's one owner is its Node.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-own-node
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-own-node
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-own-report
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-own-report
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-own-events
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-own-events
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-own-results
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-own-results
  validationActions: [Deny]
