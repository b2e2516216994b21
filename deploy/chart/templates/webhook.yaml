{{- if .Values.webhook.enabled }}
{{- $webhook := list . "webhook" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "keel.metadata" $webhook | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "keel.metadata" $webhook | nindent 2 }}
rules:
  - {apiGroups: [keel.tlspu.io], resources: [keelconfigs], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "keel.metadata" $webhook | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keel-webhook}
{{ include "keel.subjects" $webhook }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "keel.metadata" $webhook | nindent 2 }}
spec:
  selector:
    {{- include "keel.labels" "webhook" | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "keel.metadata" $webhook | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "keel.labels" "webhook" | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "keel.metadata" $webhook | nindent 2 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  selector:
    matchLabels:
      {{- include "keel.labels" "webhook" | nindent 6 }}
  template:
    metadata:
      {{- include "keel.podMetadata" $webhook | nindent 6 }}
    spec:
      {{- include "keel.unprivilegedPod" $webhook | nindent 6 }}
      containers:
        - {{ include "keel.unprivilegedContainer" $webhook | indent 10 | trim }}
          args:
            - webhook
            - --address=:9443
            - --tls-cert-file=/tls/tls.crt
            - --tls-key-file=/tls/tls.key
            - --http-address=:8080
            - --log-format=json
            {{- include "keel.roleArgs" . | indent 12 }}
            {{- range .Values.webhook.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 9443}
            - {name: http, containerPort: 8080}
          # Requests keep coming until the Service's endpoints have caught up.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- include "keel.roleMounts" . | indent 12 }}
      volumes:
        - name: tls
          secret: {secretName: keel-webhook-tls}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        {{- include "keel.roleVolumes" . | indent 8 }}
{{- end }}
