# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeplans.keel.tlspu.io
spec:
  group: keel.tlspu.io
  names:
    kind: NodePlan
    listKind: NodePlanList
    plural: nodeplans
    singular: nodeplan
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Asks the agents what some NodeConfigs would do. `keel plan` creates it, and deletes
          it again.
        properties:
          spec:
            description: One namespace's part of a change.
            properties:
              formatVersion:
                description: The version of this object's format. It is 2 with configNamespace, which
                  an agent must not overlook.
                enum:
                - 1
                - 2
                type: integer
              ttlSeconds:
                description: How long after its creation it expires.
                maximum: 3600
                minimum: 1
                type: integer
              namespaces:
                description: Each has a NodePlan of this name. Together they are checked as one change.
                items:
                  type: string
                type: array
              configs:
                description: Each replaces the NodeConfig of its name, if there is one.
                items:
                  description: A NodeConfig as it would be.
                  properties:
                    name:
                      description: Its name.
                      type: string
                    spec:
                      description: Its spec.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - spec
                  type: object
                type: array
              configNamespace:
                description: Keel's namespace, if the change alters KeelConfigs. The NodePlan there says
                  how.
                type: string
              keelConfig:
                description: The spec of the KeelConfigs as they would be, combined. It counts only in
                  Keel's namespace.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              configMaps:
                description: They stand in for the cluster's. A context is named namespace/name.
                items:
                  description: A ConfigMap or Secret, as it was.
                  properties:
                    kind:
                      description: ConfigMap or Secret.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    uid:
                      description: Its UID. Empty if it did not exist.
                      type: string
                    resourceVersion:
                      description: Its resource version.
                      type: string
                    data:
                      additionalProperties:
                        type: string
                      description: A ConfigMap's keys that are used, in base64. Never a Secret's.
                      type: object
                  required:
                  - kind
                  - name
                  type: object
                type: array
              withheldSecrets:
                description: Secrets that the change may alter. Their values are never sent.
                items:
                  type: string
                type: array
              diffBytes:
                description: How much room a result has for diffs.
                maximum: 524288
                minimum: 0
                type: integer
              historyOf:
                description: A Node's name. That node alone answers, with its history, and nothing is
                  checked.
                type: string
            required:
            - ttlSeconds
            - configs
            type: object
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        required:
        - spec
        type: object
