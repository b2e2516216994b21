# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: completedrevisions.keel.tlspu.io
spec:
  group: keel.tlspu.io
  names:
    kind: CompletedRevision
    listKind: CompletedRevisionList
    plural: completedrevisions
    singular: completedrevision
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Revision
      type: string
      jsonPath: .spec.revision
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The last revision of a NodeConfig whose rollout ended. It has the NodeConfig's name.
          The controller writes it.
        properties:
          spec:
            description: All that a node needs to run the revision, but for Secrets' values.
            properties:
              formatVersion:
                description: The version of this object's format.
                type: integer
                enum:
                - 1
              configUID:
                description: The NodeConfig's UID. With another, this counts for nothing.
                type: string
              revision:
                description: The revision.
                type: string
              generation:
                description: The NodeConfig's generation then.
                format: int64
                type: integer
              completedAt:
                description: When its rollout ended.
                format: date-time
                type: string
              config:
                description: The NodeConfig's effective spec then. Empty if it did not fit.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              configSpec:
                description: Its spec as it was stored, which an admission policy verifies. Earlier releases
                  left it out.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              inputs:
                description: The ConfigMaps and Secrets that it names.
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
            required:
            - configUID
            - revision
            - generation
            - completedAt
            - config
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
