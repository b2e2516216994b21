# Lets the controller cordon nodes and evict pods. See docs/explanation/security.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - maintenance.yaml
patches:
  - target: {group: apps, name: keel-controller}
    patch: |
      - op: add
        path: /spec/template/spec/tolerations/-
        value: {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
