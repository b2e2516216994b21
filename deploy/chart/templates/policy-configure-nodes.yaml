{{- if .Values.policies.configureNodes }}
{{ include "keel.policy" "keel-configure-nodes" }}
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
{{ include "keel.policy" "keel-revert" }}
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeconfigs], operations: [DELETE]}
  matchConditions:
    - name: begins-a-revert
      # Only the finalizer shows a Revert that comes from a KeelConfig's specPatch.
      expression: >-
        (dyn(oldObject).spec.?deletionPolicy.orValue('') == 'Revert' ||
        'keel.tlspu.io/revert' in dyn(oldObject).metadata.?finalizers.orValue([])) &&
        !has(dyn(oldObject).metadata.deletionTimestamp)
  validations:
    # This is how a namespace is emptied. Some clusters give that controller every right.
    - expression: "!has(namespaceObject.metadata.deletionTimestamp) || request.?name.orValue('') != ''"
      reason: Forbidden
      message: >-
        Deleting a namespace does not revert a NodeConfig with deletionPolicy Revert.
        Delete that by its name, or set its deletionPolicy to Orphan.
    - expression: authorizer.group('keel.tlspu.io').resource('nodeconfigs').check('configure-nodes').allowed()
      reason: Forbidden
      message: >-
        Deleting a NodeConfig with deletionPolicy Revert changes the nodes.
        Someone with a ClusterRoleBinding to keel-configure-nodes has to delete it.
---
{{ include "keel.policy" "keel-keelconfigs" }}
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [keelconfigs], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: writes-the-spec
      expression: request.operation != 'UPDATE' || dyn(object).?spec.orValue({}) != dyn(oldObject).?spec.orValue({})
  validations:
    # A namespace that is being deleted has to be emptied. If it is Keel's, the agents go with it.
    - expression: >-
        request.operation == 'DELETE' && has(namespaceObject.metadata.deletionTimestamp) ||
        authorizer.group('keel.tlspu.io').resource('nodeconfigs').check('configure-nodes').allowed()
      reason: Forbidden
      message: A KeelConfig changes what runs as root on every node. Ask for a ClusterRoleBinding to keel-configure-nodes.
---
{{ include "keel.policy" "keel-planned-keelconfigs" }}
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [keel.tlspu.io], apiVersions: ["*"], resources: [nodeplans], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: proposes-keelconfigs
      expression: has(dyn(object).spec.keelConfig) && (request.operation == 'CREATE' || object.spec != oldObject.spec)
  validations:
    - expression: >-
        authorizer.group('keel.tlspu.io').resource('keelconfigs').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: A plan with KeelConfigs can show any ConfigMap, so it takes the right to create KeelConfigs.
---
{{ include "keel.policy" "keel-contexts" }}
  # Every ConfigMap comes by here. With Fail, none could be written while the KeelConfig CRD is missing.
  failurePolicy: Ignore
  paramKind: {apiVersion: keel.tlspu.io/v1, kind: KeelConfig}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE, DELETE]}
  variables:
    - name: name
      expression: "request.operation == 'DELETE' ? oldObject.metadata.name : object.metadata.name"
    - name: isContext
      expression: >-
        variables.name in dyn(params).?spec.?defaultNamespaceContexts.orValue([]) ||
        dyn(params).?spec.?defaultContexts.orValue([]).exists(each, each.name == variables.name &&
        (each[?'namespace'].orValue('') == '' ? dyn(params).metadata['namespace'] : each['namespace']) == request.namespace)
  validations:
    - expression: >-
        !variables.isContext ||
        request.operation == 'UPDATE' &&
        object.?data == oldObject.?data && object.?binaryData == oldObject.?binaryData ||
        request.operation == 'DELETE' && has(namespaceObject.metadata.deletionTimestamp) ||
        authorizer.group('keel.tlspu.io').resource('nodeconfigs').check('configure-nodes').allowed()
      reason: Forbidden
      message: >-
        A KeelConfig names this ConfigMap as a context, so it changes what runs as root on the nodes.
        Ask for a ClusterRoleBinding to keel-configure-nodes.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-contexts
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-contexts
  validationActions: [Deny]
  paramRef:
    namespace: {{ .Release.Namespace | quote }}
    selector: {}
    parameterNotFoundAction: Allow
---
{{ include "keel.policy" "keel-completed-revisions" }}
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [keel.tlspu.io]
        apiVersions: ["*"]
        # NodeRollouts and NodeAdmissions have no namespace, so no Role reaches them.
        resources: [completedrevisions, nodeconfigrevisions]
        operations: [CREATE, UPDATE, DELETE]
  variables:
    - name: verbs
      expression: >-
        {'CREATE': ['create'], 'UPDATE': ['update', 'patch'], 'DELETE': ['delete', 'deletecollection']}[request.operation]
  validations:
    - expression: >-
        authorizer.group('keel.tlspu.io').resource(request.resource.resource).check(variables.verbs[0]).allowed() ||
        size(variables.verbs) > 1 &&
        authorizer.group('keel.tlspu.io').resource(request.resource.resource).check(variables.verbs[1]).allowed()
      reason: Forbidden
      message: This object decides what runs as root on the nodes. Leave it to Keel's controller.
---
{{ include "keel.policy" "keel-stored-specs" }}
  failurePolicy: Fail
  paramKind: {apiVersion: keel.tlspu.io/v1, kind: NodeConfig}
  matchConstraints:
    resourceRules:
      - apiGroups: [keel.tlspu.io]
        apiVersions: ["*"]
        resources: [completedrevisions, nodeconfigrevisions]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: writes-the-spec
      expression: request.operation == 'CREATE' || object.spec != oldObject.spec
  variables:
    - name: new
      expression: dyn(object).spec
    - name: old
      expression: dyn(oldObject).spec
    - name: editsHistory
      expression: request.operation == 'UPDATE' && request.resource.resource == 'nodeconfigrevisions'
  validations:
    - expression: >-
        !variables.editsHistory ||
        variables.old.all(field, field == 'ready' || field in variables.new) &&
        variables.new.all(field, field == 'ready' ||
        field in variables.old && variables.old[field] == variables.new[field])
      reason: Forbidden
      message: Only spec.ready of a NodeConfigRevision may change.
    # Asked once for each NodeConfig in the namespace. Readers pass over an object that has another's UID.
    # The reason is the default, Invalid, since the controller may merely have lost a race with an edit.
    - expression: >-
        variables.editsHistory || has(variables.new.configSpec) &&
        (variables.new.configUID != dyn(params).metadata.uid || variables.new.configSpec == dyn(params).spec)
      message: spec.configSpec must be the spec that the NodeConfig has now.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keel-stored-specs
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: keel-stored-specs
  validationActions: [Deny]
  paramRef:  # With no namespace, these are the NodeConfigs in the request's.
    selector: {}
    parameterNotFoundAction: Deny
---
{{ include "keel.policy" "keel-plan-results" }}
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
{{- include "keel.bindings" (list "keel-configure-nodes" "keel-revert" "keel-keelconfigs" "keel-planned-keelconfigs" "keel-completed-revisions" "keel-plan-results") }}
{{- end }}
