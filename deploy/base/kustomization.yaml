apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - namespace.yaml
  - policy-configure-nodes.yaml
  - policy-controller.yaml
  - policy-own-node.yaml
  - rbac-agent.yaml
  - rbac-controller.yaml
  - rbac-secrets.yaml
  - rbac-users.yaml
  - agent.yaml
  - controller.yaml
