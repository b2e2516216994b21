# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeconfigrevisions.keel.tlspu.io
spec:
  group: keel.tlspu.io
  names:
    kind: NodeConfigRevision
    listKind: NodeConfigRevisionList
    plural: nodeconfigrevisions
    singular: nodeconfigrevision
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Revision
      type: integer
      jsonPath: .spec.number
    - name: Ready
      type: boolean
      jsonPath: .spec.ready
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A spec that a NodeConfig has had, for keel history and keel undo. The controller
          writes it.
        properties:
          spec:
            description: One spec. Only `ready` changes once it is stored.
            properties:
              formatVersion:
                description: The version of this object's format.
                type: integer
                enum:
                - 1
              configUID:
                description: The NodeConfig's UID. With another, this counts for nothing.
                type: string
              number:
                description: Counts from 1. A spec that returns gets the next number.
                type: integer
              generation:
                description: The NodeConfig's generation then.
                format: int64
                type: integer
              time:
                description: When the spec was written or, if that is not known, first seen.
                format: date-time
                type: string
              manager:
                description: The field manager that wrote it, if that is known.
                type: string
              ready:
                description: Whether the NodeConfig became Ready with it.
                type: boolean
              readyEarlier:
                description: Whether it did so under an earlier number.
                type: boolean
              configSpec:
                description: The NodeConfig's spec, as it was stored.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - configUID
            - number
            - generation
            - time
            - configSpec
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
