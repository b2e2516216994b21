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
                    result:
                      description: 'From Restoring on: Succeeded, or why not, in CamelCase.'
                      type: string
                    rebootTimeout:
                      description: The rebootTimeout that the agent is told.
                      type: string
                    newNode:
                      description: A tainted node with no pod to evict, which holds no slot.
                      type: boolean
                    waived:
                      description: Whether maintenance-now has waived the window.
                      type: boolean
                    request:
                      description: A value of maintenance-now that is used, and yet to be removed.
                      type: string
                    cordoned:
                      description: Whether the Node is to be cordoned and drained.
                      type: boolean
                    marked:
                      description: Whether the Node may carry marks that Keel has set.
                      type: boolean
                    readyDaemons:
                      description: The DaemonSet and mirror pods that were Ready before.
                      items:
                        type: string
                      type: array
                    cordonedAt:
                      description: When the cordon was seen to hold.
                      format: date-time
                      type: string
                    emptiedAt:
                      description: When the last pod had gone.
                      format: date-time
                      type: string
                    granted:
                      description: Whether the batch is closed, so that the agent may work.
                      type: boolean
                    agentStage:
                      description: The stage that the agent last answered with.
                      type: string
                    heardAt:
                      description: When that answer was first seen.
                      format: date-time
                      type: string
                    bootID:
                      description: The boot that the agent last reported.
                      type: string
                    staleBootID:
                      description: The Node's boot ID as Restoring began.
                      type: string
                    restored:
                      description: Whether the node is back, so that the cordon is lifted.
                      type: boolean
                    soakingSince:
                      description: When the soak began.
                      format: date-time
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
              failedDrains:
                description: The nodes whose drains have timed out in a row.
                items:
                  type: string
                type: array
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
