# Generated from deploy/chart/templates/policy-controller.yaml by `make generate`. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keel-controller-finalizer
  labels: {app.kubernetes.io/name: keel}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeconfigs], operations: [UPDATE]}
  failurePolicy: Fail
  matchConditions:
    - name: from-the-controller
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:keel-controller$')
  variables:
    - name: old
      expression: dyn(oldObject)
    - name: new
      expression: dyn(object)
    - name: oldLabels
      expression: variables.old.metadata.?labels.orValue({})
    - name: newLabels
      expression: variables.new.metadata.?labels.orValue({})
    - name: changedLabels
      expression: >-
        variables.oldLabels.filter(key, !(key in variables.newLabels)) +
        variables.newLabels.filter(key,
        !(key in variables.oldLabels) || variables.oldLabels[key] != variables.newLabels[key])
    - name: oldAnnotations
      expression: variables.old.metadata.?annotations.orValue({})
    - name: newAnnotations
      expression: variables.new.metadata.?annotations.orValue({})
    - name: changedAnnotations
      expression: >-
        variables.oldAnnotations.filter(key, !(key in variables.newAnnotations)) +
        variables.newAnnotations.filter(key,
        !(key in variables.oldAnnotations) || variables.oldAnnotations[key] != variables.newAnnotations[key])
    - name: keepsMarks
      expression: size(variables.changedLabels) == 0 && size(variables.changedAnnotations) == 0
    - name: keepsOwners
      expression: variables.old.metadata.?ownerReferences.orValue([]) == variables.new.metadata.?ownerReferences.orValue([])
    - name: oldFinalizers
      expression: variables.old.metadata.?finalizers.orValue([])
    - name: newFinalizers
      expression: variables.new.metadata.?finalizers.orValue([])
  validations:
    - expression: >-
        variables.keepsMarks && variables.keepsOwners && variables.old.spec == variables.new.spec &&
        variables.oldFinalizers.filter(each, each != 'keel.tlspu.io/revert') ==
        variables.newFinalizers.filter(each, each != 'keel.tlspu.io/revert')
      reason: Forbidden
      message: The controller may only add and remove the finalizer keel.tlspu.io/revert.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keel-controller-taint
  labels: {app.kubernetes.io/name: keel}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [nodes], operations: [UPDATE]}
  failurePolicy: Fail
  matchConditions:
    - name: from-the-controller
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:keel-controller$')
  variables:
    - name: old
      expression: dyn(oldObject)
    - name: new
      expression: dyn(object)
    - name: oldLabels
      expression: variables.old.metadata.?labels.orValue({})
    - name: newLabels
      expression: variables.new.metadata.?labels.orValue({})
    - name: changedLabels
      expression: >-
        variables.oldLabels.filter(key, !(key in variables.newLabels)) +
        variables.newLabels.filter(key,
        !(key in variables.oldLabels) || variables.oldLabels[key] != variables.newLabels[key])
    - name: oldAnnotations
      expression: variables.old.metadata.?annotations.orValue({})
    - name: newAnnotations
      expression: variables.new.metadata.?annotations.orValue({})
    - name: changedAnnotations
      expression: >-
        variables.oldAnnotations.filter(key, !(key in variables.newAnnotations)) +
        variables.newAnnotations.filter(key,
        !(key in variables.oldAnnotations) || variables.oldAnnotations[key] != variables.newAnnotations[key])
    - name: keepsMarks
      expression: size(variables.changedLabels) == 0 && size(variables.changedAnnotations) == 0
    - name: keepsOwners
      expression: variables.old.metadata.?ownerReferences.orValue([]) == variables.new.metadata.?ownerReferences.orValue([])
    - name: oldFinalizers
      expression: variables.old.metadata.?finalizers.orValue([])
    - name: newFinalizers
      expression: variables.new.metadata.?finalizers.orValue([])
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-controller-finalizer
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-controller-finalizer
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-controller-taint
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-controller-taint
  validationActions: [Deny]
