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
  {{- range $field := list "labels" "annotations" }}
  {{- range $side := list "old" "new" }}
  - name: {{ $side }}{{ title $field }}
    expression: variables.{{ $side }}.metadata.?{{ $field }}.orValue({})
  {{- end }}
  - name: changed{{ title $field }}
    expression: >-
      variables.old{{ title $field }}.filter(key, !(key in variables.new{{ title $field }})) +
      variables.new{{ title $field }}.filter(key,
      !(key in variables.old{{ title $field }}) || variables.old{{ title $field }}[key] != variables.new{{ title $field }}[key])
  {{- end }}
  - name: keepsMarks
    expression: size(variables.changedLabels) == 0 && size(variables.changedAnnotations) == 0
  - name: keepsOwners
    expression: variables.old.metadata.?ownerReferences.orValue([]) == variables.new.metadata.?ownerReferences.orValue([])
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
        variables.keepsMarks && variables.keepsOwners && variables.old.spec == variables.new.spec &&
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
    - name: wasCordoned
      expression: variables.oldSpec.?unschedulable.orValue(false)
    - name: isCordoned
      expression: variables.newSpec.?unschedulable.orValue(false)
    - name: wasOwn
      expression: "'keel.tlspu.io/cordoned' in variables.oldAnnotations"
    - name: isOwn
      expression: "'keel.tlspu.io/cordoned' in variables.newAnnotations"
    # The other tools' marks that the controller has set.
    - name: oldListed
      expression: string(variables.oldAnnotations[?'keel.tlspu.io/maintenance'].orValue('')).split(',')
    - name: newListed
      expression: string(variables.newAnnotations[?'keel.tlspu.io/maintenance'].orValue('')).split(',')
    - name: autoscalerMarks
      expression: "['cluster-autoscaler.kubernetes.io/scale-down-disabled', 'karpenter.sh/do-not-disrupt']"
  validations:
    - expression: >-
        variables.keepsOwners && variables.oldFinalizers == variables.newFinalizers &&
        variables.oldSpec.all(field, field in ['taints', 'unschedulable'] || field in variables.newSpec) &&
        variables.newSpec.all(field, field in ['taints', 'unschedulable'] ||
        field in variables.oldSpec && variables.oldSpec[field] == variables.newSpec[field]) &&
        variables.newTaints.all(taint, taint in variables.oldTaints) &&
        variables.oldTaints.all(taint, taint.key == 'keel.tlspu.io/unconfigured' || taint in variables.newTaints)
      reason: Forbidden
      message: The controller may only remove the taint keel.tlspu.io/unconfigured, and cordon and mark for maintenance.
    # The verb comes with the rights for maintenance, so that one policy serves both kinds of install.
    - expression: >-
        variables.keepsMarks && variables.wasCordoned == variables.isCordoned ||
        authorizer.group('keel.tlspu.io').resource('clustermaintenances').check('cordon-nodes').allowed()
      reason: Forbidden
      message: >-
        The controller may not cordon or mark a Node.
        Set maintenance.enabled in the chart, or add deploy/components/maintenance.
    - expression: >-
        variables.wasCordoned == variables.isCordoned ? variables.wasOwn || !variables.isOwn :
        variables.isCordoned ? variables.isOwn : variables.wasOwn
      reason: Forbidden
      message: The controller may only set and lift a cordon of its own, which has keel.tlspu.io/cordoned.
    - expression: >-
        variables.changedLabels.all(key, key == 'node.kubernetes.io/exclude-from-external-load-balancers' &&
        (key in variables.oldLabels ? key in variables.oldListed : key in variables.newListed)) &&
        variables.changedAnnotations.all(key, key in ['keel.tlspu.io/cordoned', 'keel.tlspu.io/maintenance'] ||
        key == 'keel.tlspu.io/maintenance-now' && !(key in variables.newAnnotations) ||
        key in variables.autoscalerMarks &&
        (key in variables.oldAnnotations ? key in variables.oldListed : key in variables.newListed)) &&
        variables.newListed.all(key,
        key in variables.oldListed || !(key in variables.oldLabels || key in variables.oldAnnotations))
      reason: Forbidden
      message: The controller may only set the marks of maintenance where they are absent, and remove those that it set.
{{- include "keel.bindings" (list "keel-controller-finalizer" "keel-controller-taint") }}
{{- end }}
