# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeplanresults.keel.tlspu.io
spec:
  group: keel.tlspu.io
  names:
    kind: NodePlanResult
    listKind: NodePlanResultList
    plural: nodeplanresults
    singular: nodeplanresult
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Node
      type: string
      jsonPath: .spec.node
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: An agent's answer to a NodePlan. It can hold the contents of the node's files.
        properties:
          spec:
            description: One node's answer.
            properties:
              formatVersion:
                description: The version of this object's format.
                type: integer
                enum:
                - 1
              planUID:
                description: The NodePlan's UID.
                type: string
              node:
                description: The Node's name.
                type: string
              predictions:
                description: One for each NodeConfig that concerns the node.
                items:
                  description: What one NodeConfig would do on one node.
                  properties:
                    config:
                      description: The NodeConfig, as namespace/name.
                      type: string
                    state:
                      description: What would become of it.
                      enum:
                      - failed
                      - changed
                      - unknown
                      - waiting
                      - drifted
                      - released
                      - skipped
                      - unchanged
                      type: string
                    reason:
                      description: Why, in CamelCase.
                      type: string
                    message:
                      description: Why, in one line.
                      type: string
                    diff:
                      description: The change, as a unified diff.
                      type: string
                    restarts:
                      description: The units that would restart.
                      items:
                        type: string
                      type: array
                    reloads:
                      description: The units that would reload.
                      items:
                        type: string
                      type: array
                    warnings:
                      description: What else to know.
                      items:
                        type: string
                      type: array
                    roleDigest:
                      description: The version of the added role that was checked.
                      type: string
                    roleFilesDigest:
                      description: The same, without collections and built-in roles.
                      type: string
                    disruption:
                      description: The level of the maintenance that the node would ask for.
                      type: string
                    reboot:
                      description: Whether Keel would reboot the node.
                      enum:
                      - 'yes'
                      - 'no'
                      - maybe
                      type: string
                  required:
                  - config
                  - state
                  - reason
                  type: object
                type: array
              history:
                description: 'For historyOf: this namespace''s lines of the node''s two histories.'
                items:
                  items:
                    type: string
                  type: array
                type: array
              historyElsewhere:
                additionalProperties:
                  type: boolean
                description: The other namespaces that have lines, and whether the agent answers in each.
                type: object
              historyError:
                description: Why the history could not be read.
                type: string
            required:
            - planUID
            - node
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
