# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeadmissions.keel.tlspu.io
spec:
  group: keel.tlspu.io
  names:
    kind: NodeAdmission
    listKind: NodeAdmissionList
    plural: nodeadmissions
    singular: nodeadmission
  scope: Cluster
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
        description: Tells one node's agent that it has a slot in a rollout. It has the Node's name. The
          controller writes it.
        properties:
          spec:
            description: The changes that one node may make now.
            properties:
              formatVersion:
                description: The version of this object's format.
                type: integer
                enum:
                - 1
              grants:
                additionalProperties:
                  description: Permission to make one change.
                  properties:
                    config:
                      description: The NodeConfig, as namespace/name.
                      type: string
                    ticket:
                      description: The ticket that the node asked with.
                      type: string
                  required:
                  - config
                  - ticket
                  type: object
                description: By the NodeConfig's UID.
                type: object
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
