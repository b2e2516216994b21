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
    subresources:
      status: {}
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
              visit:
                description: The controller's side of a node's maintenance.
                properties:
                  ticket:
                    description: The ticket that the node asked with.
                    type: string
                  stage:
                    description: Offered, Draining, Drained or Restoring. Drained is written after the
                      grants.
                    type: string
                  disruption:
                    description: The highest level that the node has been prepared for.
                    type: string
                  cordoned:
                    description: Whether the Node must be cordoned for work to go on.
                    type: boolean
                  notAfter:
                    description: No work begins after this, by the API server's clock.
                    format: date-time
                    type: string
                  rebootTimeout:
                    description: The cluster's rebootTimeout.
                    type: string
                required:
                - ticket
                - stage
                type: object
            type: object
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          status:
            description: What the node's agent answers.
            properties:
              visit:
                description: The agent's side of a node's maintenance.
                properties:
                  ticket:
                    description: The ticket that it answers.
                    type: string
                  stage:
                    description: Accepted, Changing, Rebooting, Verifying, Held or Done.
                    type: string
                  bootID:
                    description: The host's boot ID, once it has rebooted.
                    type: string
                  reason:
                    description: 'For Held and Done: why, in CamelCase.'
                    type: string
                  message:
                    description: What the agent waits for, or the reason in one line.
                    type: string
                type: object
            type: object
            default: {}
        required:
        - spec
        type: object
