# Generated from deploy/chart/templates/webhook.yaml by `make generate`. Do not edit.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "keel-system"
  name: keel-webhook
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: webhook
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: keel
      app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "keel-system"
  name: keel-webhook
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: webhook
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "keel-system"
  name: keel-webhook
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: webhook
rules:
  - {apiGroups: [keel.tlspu.io], resources: [keelconfigs], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "keel-system"
  name: keel-webhook
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: webhook
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keel-webhook}
subjects:
  - kind: ServiceAccount
    name: keel-webhook
    namespace: "keel-system"
---
apiVersion: v1
kind: Service
metadata:
  namespace: "keel-system"
  name: keel-webhook
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "keel-system"
  name: keel-webhook
  labels:
    app.kubernetes.io/name: keel
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: keel
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: keel
        app.kubernetes.io/component: webhook
    spec:
      serviceAccountName: keel-webhook
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      - key: CriticalAddonsOnly
        operator: Exists
      - key: keel.tlspu.io/unconfigured
        operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: keel
              app.kubernetes.io/component: webhook
      containers:
        - name: webhook
          image: localhost/keel:0.1.0
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 10m
              memory: 96Mi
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
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          env:
            - name: KEEL_CONFIG_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          args:
            - webhook
            - --address=:9443
            - --tls-cert-file=/tls/tls.crt
            - --tls-key-file=/tls/tls.key
            - --http-address=:8080
            - --log-format=json            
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
      volumes:
        - name: tls
          secret: {secretName: keel-webhook-tls}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
