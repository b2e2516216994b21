{{/* Takes the component's name. */}}
{{- define "keel.labels" -}}
app.kubernetes.io/name: keel
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the policy's name. Its spec follows. */}}
{{- define "keel.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ . }}
  labels: {app.kubernetes.io/name: keel}
spec:
{{- end }}

{{/* Takes a list of policies' names. */}}
{{- define "keel.bindings" }}
{{- range . }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels: {app.kubernetes.io/name: keel}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}

{{/* The rest take (list $ COMPONENT), or $ alone where no component is named. */}}
{{- define "keel.clusterMetadata" -}}
name: keel-{{ last . }}
labels:
  {{- include "keel.labels" (last .) | nindent 2 }}
{{- end }}

{{- define "keel.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "keel.clusterMetadata" . }}
{{- end }}

{{- define "keel.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: keel-{{ last . }}
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{- define "keel.podMetadata" -}}
labels:
  {{- include "keel.labels" (last .) | nindent 2 }}
{{- with (get (first .).Values (last .)).podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "keel.pod" -}}
{{- $values := (first .).Values -}}
serviceAccountName: keel-{{ last . }}
enableServiceLinks: false
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick (get $values (last .)) "priorityClassName" "nodeSelector" "affinity" }}
{{- if $value }}
{{ toYaml (dict $field $value) }}
{{- end }}
{{- end }}
{{- /* Whatever the values say: only these pods can get that taint lifted. */}}
{{- $tolerations := (get $values (last .)).tolerations | default list }}
{{- if not (has (dict "operator" "Exists") $tolerations) }}
{{- $tolerations = append $tolerations (dict "key" "keel.tlspu.io/unconfigured" "operator" "Exists") | uniq }}
{{- /* Only the controller lifts its cordons, so it has to start even if no other node will have it. */}}
{{- if and ($values.maintenance).enabled (eq (last .) "controller") }}
{{- $cordon := dict "key" "node.kubernetes.io/unschedulable" "operator" "Exists" "effect" "NoSchedule" }}
{{- $tolerations = append $tolerations $cordon | uniq }}
{{- end }}
{{- end }}
{{ toYaml (dict "tolerations" $tolerations) }}
{{- end }}

{{- define "keel.container" -}}
{{- $image := (first .).Values.image -}}
{{- $tag := $image.tag | default (first .).Chart.AppVersion -}}
name: {{ last . }}
image: {{ $image.repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $tag }}{{ end }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- with (get (first .).Values (last .)).resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 150
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 30
  timeoutSeconds: 10
  failureThreshold: 5
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
{{- end }}

{{/* Takes (list FIELDS $ COMPONENT). A field in the values replaces the one of that name. */}}
{{- define "keel.securityContext" -}}
{{- $fields := first . }}
{{- range $name, $value := (get (index . 1).Values (last .)).securityContext }}
{{- $_ := set $fields $name $value }}
{{- end }}
{{- toYaml (dict "securityContext" $fields) }}
{{- end }}

{{- define "keel.unprivilegedPod" -}}
{{ include "keel.pod" . }}
securityContext:
  runAsNonRoot: true
  {{- if not ((first .).Values.openshift).enabled }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "keel.labels" (last .) | nindent 8 }}
{{- end }}

{{- define "keel.unprivilegedContainer" -}}
{{ include "keel.container" . }}
{{- $own := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
{{ include "keel.securityContext" (prepend . $own) }}
{{- with include "keel.env" . | trim }}
env:
  {{- . | nindent 2 }}
{{- end }}
{{- end }}

{{/* A process that is told where the KeelConfigs are is not ready until it may read them. */}}
{{- define "keel.env" -}}
{{- $extra := (get (first .).Values (last .)).extraEnv | default list }}
{{- if ne (last .) "webhook" }}
- name: NODE_NAME
  valueFrom:
    fieldRef: {fieldPath: spec.nodeName}
{{- end }}
{{- $told := true }}
{{- range $extra }}
{{- $told = and $told (ne .name "KEEL_CONFIG_NAMESPACE") }}
{{- end }}
{{- if $told }}
- name: KEEL_CONFIG_NAMESPACE
  valueFrom:
    fieldRef: {fieldPath: metadata.namespace}
{{- end }}
{{- with $extra }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "keel.roleArgs" -}}
{{- range .Values.roles.paths }}
- --roles-path={{ . }}
{{- end }}
{{- if .Values.roles.configMaps }}
- --roles-path=/roles/configmaps
{{- end }}
{{- range .Values.roles.volumes }}
- --roles-path=/roles/volumes/{{ .name }}
{{- end }}
{{- end }}

{{- define "keel.roleMounts" -}}
{{- range $index, $each := .Values.roles.configMaps }}
- {name: role-{{ $index }}, mountPath: /roles/configmaps/{{ .role }}, readOnly: true}
{{- end }}
{{- range .Values.roles.volumes }}
- name: roles-{{ .name }}
  mountPath: /roles/volumes/{{ .name }}
  readOnly: true
  {{- with .subPath }}
  subPath: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "keel.roleVolumes" -}}
{{- range $index, $each := .Values.roles.configMaps }}
- name: role-{{ $index }}
  configMap: {{ toJson (omit . "role") }}
{{- end }}
{{- range .Values.roles.volumes }}
- name: roles-{{ .name }}
  {{- toYaml .source | nindent 2 }}
{{- end }}
{{- end }}
