{{- $agent := list . "agent" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "keel.metadata" $agent | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "keel.labels" "agent" | nindent 6 }}
  # A node loses nothing while its agent is away. Two agents cannot share a node, so there is no surge.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: {{ .Values.agent.maxUnavailable }}, maxSurge: 0}
  minReadySeconds: 5
  template:
    metadata:
      {{- include "keel.podMetadata" $agent | nindent 6 }}
    spec:
      {{- include "keel.pod" $agent | nindent 6 }}
      hostPID: true
      hostNetwork: true
      # The node's own resolver, which works before there is a pod network.
      dnsPolicy: Default
      containers:
        - {{ include "keel.container" $agent | indent 10 | trim }}
          args:
            - agent
            - --http-address=:{{ .Values.agent.port }}
            - --log-format=json
            {{- range .Values.agent.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- with .Values.agent.defaultInterval }}
            - --default-interval={{ . }}
            {{- end }}
            {{- with .Values.agent.defaultTimeout }}
            - --default-timeout={{ . }}
            {{- end }}
            {{- include "keel.roleArgs" . | indent 12 }}
            {{- if eq (.Values.statusMode | default "nodes") "reports" }}
            - --status-mode=reports
            {{- end }}
            {{- range .Values.agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "keel.env" $agent | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ .Values.agent.port }}}
          {{- $own := dict "privileged" true "runAsUser" 0 "runAsGroup" 0 "readOnlyRootFilesystem" true }}
          {{- include "keel.securityContext" (prepend $agent $own) | nindent 10 }}
          volumeMounts:
            # The agent sees the host's later mounts, and holds on to none that the host removes.
            - {name: host, mountPath: /host, mountPropagation: HostToContainer}
            - {name: shm, mountPath: /dev/shm}
            - {name: tmp, mountPath: /tmp}
            {{- include "keel.roleMounts" . | indent 12 }}
      volumes:
        - name: host
          hostPath: {path: /, type: Directory}
        # A run's params are written only to memory.
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 256Mi}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 256Mi}
        {{- include "keel.roleVolumes" . | indent 8 }}
