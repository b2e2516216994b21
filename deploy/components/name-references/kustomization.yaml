# For the kustomization that has your NodeConfigs and KeelConfigs, not for Keel's install. List it under components.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  - name-references.yaml
