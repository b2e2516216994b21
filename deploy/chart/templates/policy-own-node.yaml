{{- define "keel.agentPolicy" -}}
failurePolicy: Fail
matchConditions:
  # By name alone, so that the policy still holds when kustomize moves the install to another namespace.
  - name: from-an-agent
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:keel-agent$')
variables:
  # The API server reads this from the pod that the token is bound to.
  - name: node
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
{{- end }}
{{- if .Values.policies.ownNode }}
{{ include "keel.policy" "keel-own-node" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeconfigs/status], operations: [UPDATE]}
  {{- include "keel.agentPolicy" . | nindent 2 }}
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
{{ include "keel.policy" "keel-own-events" }}
  matchConstraints:
    matchPolicy: Exact
    resourceRules:
      - {apiGroups: [events.k8s.io], apiVersions: [v1], resources: [events], operations: [CREATE]}
  {{- include "keel.agentPolicy" . | nindent 2 }}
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
{{ include "keel.policy" "keel-own-results" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeplanresults], operations: [CREATE]}
  {{- include "keel.agentPolicy" . | nindent 2 }}
  validations:
    - expression: variables.node != '' && dyn(object).spec.node == variables.node
      reason: Forbidden
      message: An agent answers a plan only for its own node.
---
{{ include "keel.policy" "keel-own-report" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodereports], operations: [CREATE, UPDATE, DELETE]}
  {{- include "keel.agentPolicy" . | nindent 2 }}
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
{{- include "keel.bindings" (list "keel-own-node" "keel-own-report" "keel-own-events" "keel-own-results") }}
{{- end }}
