# Generated from deploy/chart/templates/agent.yaml by `make generate`. Do not edit.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: "keel-system"
  name: keel-agent
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: keel
      app.kubernetes.io/component: agent
  # A node loses nothing while its agent is away. Two agents cannot share a node, so there is no surge.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%, maxSurge: 0}
  minReadySeconds: 5
  template:
    metadata:
      labels:
        app.kubernetes.io/name: keel
        app.kubernetes.io/component: agent
    spec:
      serviceAccountName: keel-agent
      enableServiceLinks: false
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      hostPID: true
      hostNetwork: true
      # The node's own resolver, which works before there is a pod network.
      dnsPolicy: Default
      containers:
        - name: agent
          image: localhost/keel:0.1.0
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 10m
              memory: 160Mi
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
          args:
            - agent
            - --http-address=:9847
            - --log-format=json            
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: KEEL_CONFIG_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: http, containerPort: 9847}
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
            runAsGroup: 0
            runAsUser: 0
          volumeMounts:
            # The agent sees the host's later mounts, and holds on to none that the host removes.
            - {name: host, mountPath: /host, mountPropagation: HostToContainer}
            - {name: shm, mountPath: /dev/shm}
            - {name: tmp, mountPath: /tmp}            
      volumes:
        - name: host
          hostPath: {path: /, type: Directory}
        # A run's params are written only to memory.
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 256Mi}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 256Mi}
