# For large clusters: each node's results go to a NodeReport. See docs/reference/scale.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {group: apps, name: keel-(agent|controller)}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --status-mode=reports}
