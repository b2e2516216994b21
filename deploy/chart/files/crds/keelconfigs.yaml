# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: keelconfigs.keel.tlspu.io
spec:
  group: keel.tlspu.io
  names:
    kind: KeelConfig
    listKind: KeelConfigList
    plural: keelconfigs
    singular: keelconfig
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A KeelConfig holds defaults, shared template data and redirects for every NodeConfig.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Settings for the whole cluster. Several KeelConfigs are combined in the order
              of their names.
            properties:
              defaultInterval:
                description: Replaces --default-interval. The last one that sets it counts.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero. Write numbers with the units h, m or s, such
                    as 10m or 1h30m; a day is 24h
                  rule: self == '' || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                    && duration(self) > duration('0s')
              defaultTimeout:
                description: The timeout of a NodeConfig that sets none. The last one that sets it counts.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero. Write numbers with the units h, m or s, such
                    as 10m or 1h30m; a day is 24h
                  rule: self == '' || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                    && duration(self) > duration('0s')
              defaultPackageInterval:
                description: The default interval of package, package_repository and download. The last
                  one counts.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero. Write numbers with the units h, m or s, such
                    as 10m or 1h30m; a day is 24h
                  rule: self == '' || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                    && duration(self) > duration('0s')
              specPatch:
                description: A JSON merge patch over every NodeConfig's spec. The last one counts, and
                  is never merged.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              onFailureStrategies:
                description: Named strategies. A later one replaces an earlier one of the same name.
                items:
                  description: A strategy that spec.onFailureStrategy can name.
                  properties:
                    name:
                      description: Any name but retry and rollback.
                      minLength: 1
                      type: string
                    strategy:
                      description: What follows a failed run.
                      properties:
                        retries:
                          description: How often a failed run is tried again. Defaults to 0 with rollback,
                            and to no limit without.
                          maximum: 100
                          minimum: 0
                          type: integer
                        rollback:
                          description: Whether the change is rolled back after the last try.
                          type: boolean
                      type: object
                  required:
                  - name
                  type: object
                type: array
              defaultOnFailureStrategy:
                description: The strategy of a NodeConfig that names none. All that set it must agree.
                type: string
              clusterRoles:
                description: Roles that are fulfilled outside Keel. They satisfy dependsOn.
                items:
                  type: string
                type: array
              defaultContexts:
                description: ConfigMaps whose data templates see as .Context. Each must exist.
                items:
                  description: A ConfigMap.
                  properties:
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: Its namespace. Defaults to Keel's own.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              defaultNamespaceContexts:
                description: Names of ConfigMaps in the NodeConfig's namespace. Those that exist override
                  the former.
                items:
                  type: string
                type: array
              packageRedirects:
                description: For the URLs of download and package_repository. The first match counts.
                items:
                  description: Where and how the URLs of download and package_repository are fetched.
                    Secrets are in Keel's namespace.
                  properties:
                    oldPrefix:
                      description: How a reference must begin.
                      minLength: 1
                      type: string
                    newPrefix:
                      description: What replaces that. If empty, the reference stays as it is.
                      type: string
                    secretRef:
                      description: A Secret with `username` and `password`, or with `bearerToken`.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                      required:
                      - name
                      type: object
                    certSecretRef:
                      description: A Secret with `ca.crt`, or `tls.crt` and `tls.key`, or all three.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                      required:
                      - name
                      type: object
                    proxySecretRef:
                      description: A Secret with a proxy's `address`, and perhaps its `username` and `password`.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                      required:
                      - name
                      type: object
                    timeout:
                      description: How long the server may stay silent.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero. Write numbers with the units h, m or s,
                          such as 10m or 1h30m; a day is 24h
                        rule: self == '' || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                          && duration(self) > duration('0s')
                    insecure:
                      description: Whether the server's certificate goes unchecked.
                      type: boolean
                    verify:
                      description: Replaces a repository's signing key.
                      properties:
                        key:
                          description: An armored public key.
                          type: string
                        secretRef:
                          description: A Secret that has one under `key`.
                          properties:
                            name:
                              description: The object's name.
                              type: string
                          required:
                          - name
                          type: object
                      type: object
                  required:
                  - oldPrefix
                  type: object
                maxItems: 256
                type: array
              imageRedirects:
                description: For the template helper imageRedirect. The first match counts.
                items:
                  description: What the template helper imageRedirect makes of an image's reference.
                  properties:
                    oldPrefix:
                      description: How a reference must begin.
                      minLength: 1
                      type: string
                    newPrefix:
                      description: What replaces that. If empty, the reference stays as it is.
                      type: string
                    imagePullPolicy:
                      description: Templates see it as .PullPolicy.
                      enum:
                      - Always
                      - IfNotPresent
                      - Never
                      type: string
                    imagePullSecrets:
                      description: Templates see their names as .PullSecrets.
                      items:
                        description: An object in the NodeConfig's namespace.
                        properties:
                          name:
                            description: The object's name.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                  required:
                  - oldPrefix
                  type: object
                type: array
            type: object
          status:
            description: Whether the KeelConfigs, taken together, are in use.
            properties:
              observedGeneration:
                description: The generation that the controller last judged.
                format: int64
                type: integer
              conditions:
                description: Ready and Stalled, as kstatus reads them.
                items:
                  description: One aspect of the state of all matching nodes.
                  properties:
                    type:
                      description: Ready, Reconciling or Stalled.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, as one CamelCase word.
                      type: string
                    message:
                      description: Why, in one line.
                      type: string
                    observedGeneration:
                      description: The generation that was judged.
                      format: int64
                      type: integer
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
            default:
              observedGeneration: -1
              conditions:
              - type: Ready
                status: Unknown
                reason: Pending
                message: The controller has not seen this KeelConfig. Only those in Keel's own namespace
                  are read.
                lastTransitionTime: '1970-01-01T00:00:00Z'
        required: []
        type: object
