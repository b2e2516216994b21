# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustermaintenances.keel.tlspu.io
spec:
  group: keel.tlspu.io
  names:
    kind: ClusterMaintenance
    listKind: ClusterMaintenanceList
    plural: clustermaintenances
    singular: clustermaintenance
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
        description: The nodes that are out of service for Keel. There is one, named cluster. The controller
          writes it.
        properties:
          spec:
            description: Who is in maintenance, and who is passed over.
            properties:
              formatVersion:
                description: The version of this object's format.
                type: integer
                enum:
                - 1
              visits:
                additionalProperties:
                  description: One node's maintenance, for every config that needs it. It holds a slot
                    of each budget that selects the node.
                  properties:
                    nodeUID:
                      description: The Node's UID.
                      type: string
                    ticket:
                      description: The ticket that the node asked with.
                      type: string
                    stage:
                      description: Offered, Draining, Drained or Restoring. The agent's is in its NodeAdmission.
                      type: string
                    since:
                      description: When that stage began, by the API server's clock.
                      format: date-time
                      type: string
                    disruption:
                      description: The highest level that its configs ask for.
                      type: string
                    configs:
                      description: Its NodeConfigs, as namespace/name.
                      items:
                        type: string
                      type: array
                    notAfter:
                      description: When the window lets no more work begin.
                      format: date-time
                      type: string
                    reason:
                      description: What it waits for, or why it was given up, in CamelCase.
                      type: string
                    message:
                      description: The same in one line.
                      type: string
                  required:
                  - nodeUID
                  - ticket
                  - stage
                  - since
                  - disruption
                  type: object
                description: By node name.
                type: object
                x-kubernetes-map-type: atomic
              backoffs:
                additionalProperties:
                  description: A node that could not be drained, and is passed over for a while.
                  properties:
                    nodeUID:
                      description: The Node's UID.
                      type: string
                    until:
                      description: When it may go again.
                      format: date-time
                      type: string
                    failures:
                      description: How many of its drains have failed in a row.
                      type: integer
                    reason:
                      description: Why the last one failed, in CamelCase.
                      type: string
                    message:
                      description: The same in one line.
                      type: string
                  required:
                  - nodeUID
                  - until
                  type: object
                description: By node name.
                type: object
                x-kubernetes-map-type: atomic
              pausedUntil:
                description: After three failed drains in a row, no node goes.
                format: date-time
                type: string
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
