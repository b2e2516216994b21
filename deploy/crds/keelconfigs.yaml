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
                description: The default interval of download, archive and the package types. The last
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
                description: For the URLs of download, archive and package_repository. The first match
                  counts.
                items:
                  description: How the URLs of download, archive and package_repository are fetched. Secrets
                    are in Keel's namespace.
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
              maintenance:
                description: Lets the controller take nodes out of service for spec.disruption. {} takes
                  the defaults. The last one counts, and is never merged.
                properties:
                  budgets:
                    description: Each that selects a node must have room for it. Defaults to one node
                      at a time.
                    items:
                      description: How many of some nodes may be out of service at once.
                      properties:
                        maxUnavailable:
                          description: A number, or a percentage of the selected nodes, rounded down but
                            never to 0. Nodes that are NotReady, cordoned or being removed count too.
                            0 is a freeze.
                          maximum: 1000000
                          minimum: 0
                          pattern: ^([1-9]?[0-9]|100)%$
                          x-kubernetes-int-or-string: true
                        nodeSelector:
                          description: Selects its nodes. Defaults to all.
                          properties:
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                type: string
                                x-kubernetes-validations:
                                - message: must be a label value. Use up to 63 letters, digits, dashes,
                                    underscores and dots, with a letter or digit at each end
                                  rule: self.matches(r'^([^\W_]([-\w.]{0,61}[^\W_])?)?$')
                              description: Labels that must all be present, with these values.
                              maxProperties: 256
                              type: object
                              x-kubernetes-validations:
                              - message: each key must be a label key. Use an optional lower-case prefix
                                  such as example.com/, then up to 63 letters, digits, dashes, underscores
                                  and dots, with a letter or digit at each end
                                rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[^\W_]([-\w.]{0,61}[^\W_])?$')
                                  && !key.matches('^[^/]{254}'))
                            matchExpressions:
                              description: Conditions on labels that must all hold.
                              items:
                                description: A condition on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a label key. Use an optional lower-case prefix
                                        such as example.com/, then up to 63 letters, digits, dashes, underscores
                                        and dots, with a letter or digit at each end
                                      rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[^\W_]([-\w.]{0,61}[^\W_])?$')
                                        && !self.matches('^[^/]{254}')
                                  operator:
                                    description: How the label is tested. NotIn also matches when the
                                      label is missing.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: Required for In and NotIn. Not allowed for Exists and
                                      DoesNotExist.
                                    items:
                                      maxLength: 63
                                      type: string
                                      x-kubernetes-validations:
                                      - message: must be a label value. Use up to 63 letters, digits,
                                          dashes, underscores and dots, with a letter or digit at each
                                          end
                                        rule: self.matches(r'^([^\W_]([-\w.]{0,61}[^\W_])?)?$')
                                    maxItems: 32
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: the operators In and NotIn need values. List at least one
                                  rule: '!(self.operator in [''In'', ''NotIn'']) || has(self.values) &&
                                    size(self.values) > 0'
                                - message: the operators Exists and DoesNotExist take no values. Remove
                                    them, or use In or NotIn
                                  rule: self.operator in ['In', 'NotIn'] || !has(self.values) || size(self.values)
                                    == 0
                              maxItems: 16
                              type: array
                          type: object
                      required:
                      - maxUnavailable
                      type: object
                    maxItems: 16
                    type: array
                  topologyKey:
                    description: A Node label. The nodes that are in maintenance at once share its value.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: must be a label key. Use an optional lower-case prefix such as example.com/,
                        then up to 63 letters, digits, dashes, underscores and dots, with a letter or
                        digit at each end
                      rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[^\W_]([-\w.]{0,61}[^\W_])?$')
                        && !self.matches('^[^/]{254}')
                  windows:
                    description: When maintenance may begin. Defaults to always. A node that none selects
                      never goes.
                    items:
                      description: A time of the week at which maintenance may begin.
                      properties:
                        days:
                          description: The days of start. Defaults to all.
                          items:
                            enum:
                            - Mon
                            - Tue
                            - Wed
                            - Thu
                            - Fri
                            - Sat
                            - Sun
                            type: string
                          maxItems: 7
                          type: array
                        start:
                          description: The time of day at which it opens, such as "22:00".
                          maxLength: 5
                          type: string
                          x-kubernetes-validations:
                          - message: must be a time of day, from "00:00" to "23:59"
                            rule: self.matches('^([01]?[0-9]|2[0-3]):[0-5][0-9]$')
                        duration:
                          description: How long it stays open, in elapsed time.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration above zero. Write numbers with the units h, m
                              or s, such as 10m or 1h30m; a day is 24h
                            rule: self == '' || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                              && duration(self) > duration('0s')
                        timeZone:
                          description: An IANA name, such as Europe/Berlin or UTC.
                          maxLength: 64
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be a time zone's IANA name, such as Europe/Berlin or UTC
                            rule: '!self.matches(''^(Local$|localtime$|posix|right/)|:'') && timestamp(''2000-01-01T00:00:00Z'').getHours(self)
                              >= 0'
                        nodeSelector:
                          description: Selects its nodes. Defaults to all.
                          properties:
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                type: string
                                x-kubernetes-validations:
                                - message: must be a label value. Use up to 63 letters, digits, dashes,
                                    underscores and dots, with a letter or digit at each end
                                  rule: self.matches(r'^([^\W_]([-\w.]{0,61}[^\W_])?)?$')
                              description: Labels that must all be present, with these values.
                              maxProperties: 256
                              type: object
                              x-kubernetes-validations:
                              - message: each key must be a label key. Use an optional lower-case prefix
                                  such as example.com/, then up to 63 letters, digits, dashes, underscores
                                  and dots, with a letter or digit at each end
                                rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[^\W_]([-\w.]{0,61}[^\W_])?$')
                                  && !key.matches('^[^/]{254}'))
                            matchExpressions:
                              description: Conditions on labels that must all hold.
                              items:
                                description: A condition on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a label key. Use an optional lower-case prefix
                                        such as example.com/, then up to 63 letters, digits, dashes, underscores
                                        and dots, with a letter or digit at each end
                                      rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[^\W_]([-\w.]{0,61}[^\W_])?$')
                                        && !self.matches('^[^/]{254}')
                                  operator:
                                    description: How the label is tested. NotIn also matches when the
                                      label is missing.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: Required for In and NotIn. Not allowed for Exists and
                                      DoesNotExist.
                                    items:
                                      maxLength: 63
                                      type: string
                                      x-kubernetes-validations:
                                      - message: must be a label value. Use up to 63 letters, digits,
                                          dashes, underscores and dots, with a letter or digit at each
                                          end
                                        rule: self.matches(r'^([^\W_]([-\w.]{0,61}[^\W_])?)?$')
                                    maxItems: 32
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: the operators In and NotIn need values. List at least one
                                  rule: '!(self.operator in [''In'', ''NotIn'']) || has(self.values) &&
                                    size(self.values) > 0'
                                - message: the operators Exists and DoesNotExist take no values. Remove
                                    them, or use In or NotIn
                                  rule: self.operator in ['In', 'NotIn'] || !has(self.values) || size(self.values)
                                    == 0
                              maxItems: 16
                              type: array
                          type: object
                      required:
                      - start
                      - duration
                      - timeZone
                      type: object
                    maxItems: 16
                    type: array
                  soak:
                    description: How long a node keeps its slot once it is back. Defaults to 1m.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration. Write numbers with the units h, m or s, such as 0s,
                        10m or 1h30m; a day is 24h
                      rule: self in ['', '0'] || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                  rebootTimeout:
                    description: How long a reboot may take, and a trial boot may last. Defaults to 15m.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero. Write numbers with the units h, m or s,
                        such as 10m or 1h30m; a day is 24h
                      rule: self == '' || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                        && duration(self) > duration('0s')
                  drain:
                    description: How a node is emptied. Pods are only ever evicted, never deleted.
                    properties:
                      timeout:
                        description: After this long the node is uncordoned, and another goes. Defaults
                          to 30m.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration above zero. Write numbers with the units h, m or
                            s, such as 10m or 1h30m; a day is 24h
                          rule: self == '' || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                            && duration(self) > duration('0s')
                      skip:
                        description: Leaves out the cordon and the evictions.
                        type: boolean
                      evictUnmanaged:
                        description: Also evicts pods that no controller would create again.
                        type: boolean
                      loadBalancerDelay:
                        description: How long the node is excluded from external load balancers before
                          any eviction.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration. Write numbers with the units h, m or s, such as
                            0s, 10m or 1h30m; a day is 24h
                          rule: self in ['', '0'] || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                      waitFor:
                        description: Selects pods that must end by themselves. Nothing is evicted until
                          they have.
                        properties:
                          matchLabels:
                            additionalProperties:
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: must be a label value. Use up to 63 letters, digits, dashes,
                                  underscores and dots, with a letter or digit at each end
                                rule: self.matches(r'^([^\W_]([-\w.]{0,61}[^\W_])?)?$')
                            description: Labels that must all be present, with these values.
                            maxProperties: 256
                            type: object
                            x-kubernetes-validations:
                            - message: each key must be a label key. Use an optional lower-case prefix
                                such as example.com/, then up to 63 letters, digits, dashes, underscores
                                and dots, with a letter or digit at each end
                              rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[^\W_]([-\w.]{0,61}[^\W_])?$')
                                && !key.matches('^[^/]{254}'))
                          matchExpressions:
                            description: Conditions on labels that must all hold.
                            items:
                              description: A condition on one label.
                              properties:
                                key:
                                  description: The label's key.
                                  maxLength: 317
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a label key. Use an optional lower-case prefix such
                                      as example.com/, then up to 63 letters, digits, dashes, underscores
                                      and dots, with a letter or digit at each end
                                    rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[^\W_]([-\w.]{0,61}[^\W_])?$')
                                      && !self.matches('^[^/]{254}')
                                operator:
                                  description: How the label is tested. NotIn also matches when the label
                                    is missing.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: Required for In and NotIn. Not allowed for Exists and DoesNotExist.
                                  items:
                                    maxLength: 63
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a label value. Use up to 63 letters, digits, dashes,
                                        underscores and dots, with a letter or digit at each end
                                      rule: self.matches(r'^([^\W_]([-\w.]{0,61}[^\W_])?)?$')
                                  maxItems: 32
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: the operators In and NotIn need values. List at least one
                                rule: '!(self.operator in [''In'', ''NotIn'']) || has(self.values) &&
                                  size(self.values) > 0'
                              - message: the operators Exists and DoesNotExist take no values. Remove
                                  them, or use In or NotIn
                                rule: self.operator in ['In', 'NotIn'] || !has(self.values) || size(self.values)
                                  == 0
                            maxItems: 16
                            type: array
                        type: object
                      ignore:
                        description: Selects pods that stay on the node.
                        properties:
                          matchLabels:
                            additionalProperties:
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: must be a label value. Use up to 63 letters, digits, dashes,
                                  underscores and dots, with a letter or digit at each end
                                rule: self.matches(r'^([^\W_]([-\w.]{0,61}[^\W_])?)?$')
                            description: Labels that must all be present, with these values.
                            maxProperties: 256
                            type: object
                            x-kubernetes-validations:
                            - message: each key must be a label key. Use an optional lower-case prefix
                                such as example.com/, then up to 63 letters, digits, dashes, underscores
                                and dots, with a letter or digit at each end
                              rule: self.all(key, key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[^\W_]([-\w.]{0,61}[^\W_])?$')
                                && !key.matches('^[^/]{254}'))
                          matchExpressions:
                            description: Conditions on labels that must all hold.
                            items:
                              description: A condition on one label.
                              properties:
                                key:
                                  description: The label's key.
                                  maxLength: 317
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a label key. Use an optional lower-case prefix such
                                      as example.com/, then up to 63 letters, digits, dashes, underscores
                                      and dots, with a letter or digit at each end
                                    rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[^\W_]([-\w.]{0,61}[^\W_])?$')
                                      && !self.matches('^[^/]{254}')
                                operator:
                                  description: How the label is tested. NotIn also matches when the label
                                    is missing.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: Required for In and NotIn. Not allowed for Exists and DoesNotExist.
                                  items:
                                    maxLength: 63
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a label value. Use up to 63 letters, digits, dashes,
                                        underscores and dots, with a letter or digit at each end
                                      rule: self.matches(r'^([^\W_]([-\w.]{0,61}[^\W_])?)?$')
                                  maxItems: 32
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: the operators In and NotIn need values. List at least one
                                rule: '!(self.operator in [''In'', ''NotIn'']) || has(self.values) &&
                                  size(self.values) > 0'
                              - message: the operators Exists and DoesNotExist take no values. Remove
                                  them, or use In or NotIn
                                rule: self.operator in ['In', 'NotIn'] || !has(self.values) || size(self.values)
                                  == 0
                            maxItems: 16
                            type: array
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: each window's duration must be longer than rebootTimeout, since no work begins
                    in that last part of it
                  rule: '!has(self.windows) || self.windows.all(each, each.duration != '''' && duration(each.duration)
                    > duration(has(self.rebootTimeout) && self.rebootTimeout != '''' ? self.rebootTimeout
                    : ''15m''))'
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
