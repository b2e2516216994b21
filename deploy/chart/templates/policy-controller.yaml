{{- /* RBAC can only let the controller patch a whole object. */}}
{{- define "keel.controllerPolicy" -}}
failurePolicy: Fail
matchConditions:
  - name: from-the-controller
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:keel-controller$')
variables:
  - name: old
    expression: dyn(oldObject)
  - name: new
    expression: dyn(object)
  - name: keepsMetadata
    expression: >-
      variables.old.metadata.?labels.orValue({}) == variables.new.metadata.?labels.orValue({}) &&
      variables.old.metadata.?annotations.orValue({}) == variables.new.metadata.?annotations.orValue({}) &&
      variables.old.metadata.?ownerReferences.orValue([]) == variables.new.metadata.?ownerReferences.orValue([])
  - name: oldFinalizers
    expression: variables.old.metadata.?finalizers.orValue([])
  - name: newFinalizers
    expression: variables.new.metadata.?finalizers.orValue([])
{{- end }}
{{- if .Values.policies.configureNodes }}
{{ include "keel.policy" "keel-controller-finalizer" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeconfigs], operations: [UPDATE]}
  {{- include "keel.controllerPolicy" . | nindent 2 }}
  validations:
    - expression: >-
        variables.keepsMetadata && variables.old.spec == variables.new.spec &&
        variables.oldFinalizers.filter(each, each != 'keel.tlspu.io/revert') ==
        variables.newFinalizers.filter(each, each != 'keel.tlspu.io/revert')
      reason: Forbidden
      message: The controller may only add and remove the finalizer keel.tlspu.io/revert.
---
{{ include "keel.policy" "keel-controller-taint" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [nodes], operations: [UPDATE]}
  {{- include "keel.controllerPolicy" . | nindent 2 }}
    - name: oldSpec
      expression: variables.old.?spec.orValue({})
    - name: newSpec
      expression: variables.new.?spec.orValue({})
    - name: oldTaints
      expression: variables.oldSpec.?taints.orValue([])
    - name: newTaints
      expression: variables.newSpec.?taints.orValue([])
  validations:
    - expression: >-
        variables.keepsMetadata && variables.oldFinalizers == variables.newFinalizers &&
        variables.oldSpec.all(field, field == 'taints' || field in variables.newSpec) &&
        variables.newSpec.all(field, field == 'taints' ||
        field in variables.oldSpec && variables.oldSpec[field] == variables.newSpec[field]) &&
        variables.newTaints.all(taint, taint in variables.oldTaints) &&
        variables.oldTaints.all(taint, taint.key == 'keel.tlspu.io/unconfigured' || taint in variables.newTaints)
      reason: Forbidden
      message: The controller may only remove the taint keel.tlspu.io/unconfigured.
{{- include "keel.bindings" (list "keel-controller-finalizer" "keel-controller-taint") }}
{{- end }}
