# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderollouts.keel.tlspu.io
spec:
  group: keel.tlspu.io
  names:
    kind: NodeRollout
    listKind: NodeRolloutList
    plural: noderollouts
    singular: noderollout
  scope: Cluster
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Config
      type: string
      jsonPath: .spec.config
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The slots and failures of one NodeConfig's rollout, named by its UID. The controller
          writes it.
        properties:
          spec:
            description: Who is changing or soaking, and who has failed.
            properties:
              formatVersion:
                description: The version of this object's format.
                type: integer
                enum:
                - 1
              config:
                description: The NodeConfig, as namespace/name.
                type: string
              configUID:
                description: The NodeConfig's UID.
                type: string
              generation:
                description: The latest generation that was decided on.
                format: int64
                type: integer
              runRequestedAt:
                description: The last value seen of the annotation run-requested-at.
                type: string
              places:
                additionalProperties:
                  description: One node's share of the budget.
                  properties:
                    nodeUID:
                      description: The Node's UID.
                      type: string
                    revision:
                      description: The revision that it was admitted to.
                      type: string
                    ticket:
                      description: The ticket that was granted. Empty for a node that has recovered.
                      type: string
                    withheld:
                      description: True while the grant waits for the node to be drained.
                      type: boolean
                    answered:
                      description: Whether the node has used or returned the ticket.
                      type: boolean
                    touched:
                      description: Whether a run has ended in this slot, so that a soak must follow.
                      type: boolean
                    soakingSince:
                      description: When the soak began, by the API server's clock.
                      format: date-time
                      type: string
                    readySince:
                      description: When the Node said that it became Ready. Another value begins the soak
                        anew.
                      format: date-time
                      type: string
                  required:
                  - nodeUID
                  - revision
                  type: object
                description: By node name.
                type: object
                x-kubernetes-map-type: atomic
              failures:
                additionalProperties:
                  description: An admitted change that went wrong.
                  properties:
                    nodeUID:
                      description: The Node's UID.
                      type: string
                    revision:
                      description: The revision that failed. Under another, the node goes first instead.
                      type: string
                    ticket:
                      description: The ticket that it ran under.
                      type: string
                    reason:
                      description: The reason in the node's entry, or NodeDeleted.
                      type: string
                    runTime:
                      description: When it ran, by the node's clock.
                      format: date-time
                      type: string
                  required:
                  - nodeUID
                  - revision
                  type: object
                description: By node name.
                type: object
                x-kubernetes-map-type: atomic
            required:
            - config
            - configUID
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
