{{- $controller := list . "controller" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "keel.metadata" $controller | nindent 2 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  selector:
    matchLabels:
      {{- include "keel.labels" "controller" | nindent 6 }}
  template:
    metadata:
      {{- include "keel.podMetadata" $controller | nindent 6 }}
    spec:
      {{- include "keel.unprivilegedPod" $controller | nindent 6 }}
      containers:
        - {{ include "keel.unprivilegedContainer" $controller | indent 10 | trim }}
          args:
            - controller
            - --http-address=:8080
            - --log-format=json
            {{- if eq (.Values.statusMode | default "nodes") "reports" }}
            - --status-mode=reports
            {{- end }}
            {{- range .Values.controller.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
