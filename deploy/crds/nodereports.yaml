# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodereports.keel.tlspu.io
spec:
  group: keel.tlspu.io
  names:
    kind: NodeReport
    listKind: NodeReportList
    plural: nodereports
    singular: nodereport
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
        description: One node's results under --status-mode=reports. It has the Node's name, and that
          node's agent writes it.
        properties:
          spec:
            description: What one node has done.
            properties:
              formatVersion:
                description: The version of this object's format.
                type: integer
                enum:
                - 1
              nodeUID:
                description: The Node's UID. A report with another UID counts as no report.
                type: string
              entries:
                additionalProperties:
                  description: The last result that the node stored for one NodeConfig.
                  properties:
                    lastRunTime:
                      description: When the stored run took place. Later runs with the same result are
                        not stored.
                      format: date-time
                      type: string
                    lastResult:
                      description: How the run ended.
                      enum:
                      - success
                      - error
                      type: string
                    changed:
                      description: Whether the run changed the host.
                      type: boolean
                    observedGeneration:
                      description: The generation that this node ran.
                      format: int64
                      type: integer
                    triggerDigest:
                      description: A SHA-256 of the watched ConfigMaps' names, UIDs and resource versions.
                      type: string
                    restartPending:
                      description: Whether a service restart is still pending.
                      type: boolean
                    message:
                      description: 'One line on the outcome. For a failure: what failed, and what to do.'
                      type: string
                    phase:
                      description: 'The node''s phase: Applied, Failed, Waiting, Drifted, Skipped, RolledBack,
                        Reverted.'
                      type: string
                    reason:
                      description: The outcome as one CamelCase word, for programs.
                      type: string
                    step:
                      description: The step at which the run failed.
                      type: string
                    revision:
                      description: A digest of the NodeConfig's UID, its spec and the versions of its
                        inputs.
                      type: string
                    nodeUID:
                      description: The Node's UID. An entry with another UID counts as no entry.
                      type: string
                    runRequestedAt:
                      description: The last value of the annotation run-requested-at that this node has
                        run for.
                      type: string
                    roleDigest:
                      description: The version of the added role that this node ran. Absent for a built-in
                        type.
                      type: string
                    pendingRoleDigest:
                      description: Another version of that role, which this node has and has yet to run.
                      type: string
                    rollout:
                      description: Present once the node has taken part in a rollout.
                      properties:
                        requested:
                          description: The ticket with which the node waits to be admitted.
                          type: string
                        revision:
                          description: The revision that it asks to run.
                          type: string
                        used:
                          description: The last ticket under which a run has ended.
                          type: string
                        returned:
                          description: The last ticket that was granted when it was no longer wanted.
                          type: string
                      type: object
                    rebootPending:
                      description: True while the change awaits a reboot.
                      type: boolean
                    maintenance:
                      description: Present while the node waits for maintenance, or is in it, for this
                        config.
                      properties:
                        requested:
                          description: The node's ticket.
                          type: string
                        disruption:
                          description: The level that this config needs.
                          type: string
                        after:
                          description: The NodeConfigs that it depends on and that ask too. It goes only
                            with them.
                          items:
                            type: string
                          type: array
                      type: object
                    configUID:
                      description: The NodeConfig's UID. An entry with another UID counts as no entry.
                      type: string
                  required:
                  - configUID
                  type: object
                description: By the NodeConfig's namespace/name.
                type: object
                x-kubernetes-map-type: atomic
            required:
            - nodeUID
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
