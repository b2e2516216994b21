# Generated from keel/api by `python -m keel.api.crd.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeconfigs.keel.tlspu.io
spec:
  group: keel.tlspu.io
  names:
    kind: NodeConfig
    listKind: NodeConfigList
    plural: nodeconfigs
    singular: nodeconfig
    shortNames:
    - nc
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Type
      type: string
      jsonPath: .spec.type
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Applied
      type: string
      jsonPath: .status.appliedOfMatched
    - name: Failed
      type: integer
      jsonPath: .status.summary.failed
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A NodeConfig describes one periodic task that Keel applies on every matching node.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to keep true on the nodes, and how often to check it.
            properties:
              type:
                description: The type that interprets params, such as file. `keel types` lists the types.
                type: string
              steps:
                description: 'In place of type and params: several, which run in order, and roll out and
                  roll back together.'
                items:
                  description: One run of a type's role.
                  properties:
                    name:
                      description: Names the step in the status. A step that is renamed counts as removed
                        and added.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be lower-case letters, digits and dashes, with a letter or digit
                          at each end
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    type:
                      description: The type that interprets params, such as file.
                      minLength: 1
                      type: string
                    params:
                      additionalProperties:
                        type: string
                      description: As spec.params.
                      type: object
                    vars:
                      description: As spec.vars.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    when:
                      description: A template that renders true or false. Where it is false, the step
                        is left out.
                      type: string
                    timeout:
                      description: The longest that this step's role may take. Defaults to spec.timeout.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero. Write numbers with the units h, m or s,
                          such as 10m or 1h30m; a day is 24h
                        rule: self == '' || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                          && duration(self) > duration('0s')
                    services:
                      description: systemd units to restart straight after this step, if it changes something.
                      items:
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must name one unit, such as containerd.service. Options, patterns,
                            paths and spaces are not allowed
                          rule: self.contains('{{') || self.matches(r'^[\w:.\\][\w:.\\@-]*$')
                      maxItems: 16
                      type: array
                  required:
                  - name
                  - type
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-validations:
                - message: has two steps of one name. Rename one
                  rule: self.all(one, self.exists_one(other, other.name == one.name))
              source:
                description: A bundle of Ansible roles, in which type is looked up first.
                properties:
                  oci:
                    description: REGISTRY/REPOSITORY@sha256:HEX, as `keel bundle push` prints it.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must name a registry, a repository and a digest, as in registry.example.com/roles@sha256:HEX.
                        Paste what keel bundle push prints
                      rule: self == '' || self.matches(r'^(([A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?(\.[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?)+|localhost|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?|[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?:[0-9]{1,5})(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+(:[A-Za-z0-9_][A-Za-z0-9_.-]{0,127})?@sha256:[0-9a-f]{64}$')
                  secretRef:
                    description: 'For oci: a Secret with `.dockerconfigjson`, and perhaps the registry''s
                      `ca.crt`.'
                    properties:
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: An http or https URL.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http or https URL with no spaces and no login. For a login,
                        add a package redirect with secretRef
                      rule: self == '' || self.matches(r'^https?://([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?([/?][!-~]*)?$')
                  configMapRef:
                    description: A ConfigMap that has the bundle under `bundle.tar.gz`.
                    properties:
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - name
                    type: object
                  sha256:
                    description: 'For url and configMapRef: the file''s SHA-256, as `keel bundle build`
                      prints it.'
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be 64 lower-case hexadecimal digits. Paste what keel bundle build
                        prints
                      rule: self == '' || self.matches(r'^[0-9a-f]{64}$')
                type: object
                x-kubernetes-validations:
                - message: needs exactly one of oci, url and configMapRef
                  rule: '((has(self.oci) && self.oci != '''') ? 1 : 0) + ((has(self.url) && self.url !=
                    '''') ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1'
                - message: needs sha256 with url or configMapRef, and takes none with oci, which has its
                    own digest
                  rule: (has(self.oci) && self.oci != '') != (has(self.sha256) && self.sha256 != '')
                - message: takes secretRef only with oci. For a login to a URL, add a package redirect
                    with secretRef
                  rule: '!has(self.secretRef) || (has(self.oci) && self.oci != '''')'
              interval:
                description: 'How often a successful run repeats: a positive Go duration such as 30m or
                  24h, with no d unit. Defaults to the agent''s --default-interval. A spec edit or a watched
                  ConfigMap''s change runs at once.'
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero. Write numbers with the units h, m or s, such
                    as 10m or 1h30m; a day is 24h
                  rule: self == '' || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                    && duration(self) > duration('0s')
              params:
                additionalProperties:
                  type: string
                description: The type's parameters. Each value is a string, and is rendered as a Go template
                  against the node's facts.
                type: object
              vars:
                description: 'Ansible variables for an added role, as in group_vars: any YAML, at the
                  precedence of host vars. Ansible evaluates their Jinja. They are not Go templates.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              groups:
                description: The Ansible groups that the node is in. Each is rendered like a param, and
                  one that renders to nothing is left out.
                items:
                  type: string
                type: array
              services:
                description: systemd units to restart, after a daemon-reload, when a run changes something.
                  Each is rendered like a param, and must name one unit.
                items:
                  maxLength: 2048
                  type: string
                  x-kubernetes-validations:
                  - message: must name one unit, such as containerd.service. Options, patterns, paths
                      and spaces are not allowed
                    rule: self.contains('{{') || self.matches(r'^[\w:.\\][\w:.\\@-]*$')
                  - message: lacks a name, or an instance after the @. Name one unit, such as containerd.service
                      or getty@tty1.service
                    rule: self.contains('{{') || !self.matches(r'^([^@]*@|([^@]*@)?\.(service|socket|target|device|mount|automount|swap|timer|path|slice|scope))$')
                  - message: is too long for a unit. Use at most 255 characters, counting the suffix
                    rule: 'self.contains(''{{'') || size(self) <= (self.matches(r''\.(service|socket|target|device|mount|automount|swap|timer|path|slice|scope)$'')
                      ? 255 : 247)'
                maxItems: 256
                type: array
              nodeSelector:
                description: Selects nodes by their labels. Omitted or empty selects all nodes. A node
                  that stops matching keeps what was applied.
                properties:
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a label value. Use up to 63 letters, digits, dashes, underscores
                          and dots, with a letter or digit at each end
                        rule: self.matches(r'^([^\W_]([-\w.]{0,61}[^\W_])?)?$')
                    description: Labels that must all be present, with these values.
                    maxProperties: 256
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label key. Use an optional lower-case prefix such as
                        example.com/, then up to 63 letters, digits, dashes, underscores and dots, with
                        a letter or digit at each end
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
                          - message: must be a label key. Use an optional lower-case prefix such as example.com/,
                              then up to 63 letters, digits, dashes, underscores and dots, with a letter
                              or digit at each end
                            rule: self.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[^\W_]([-\w.]{0,61}[^\W_])?$')
                              && !self.matches('^[^/]{254}')
                        operator:
                          description: How the label is tested. NotIn also matches when the label is missing.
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
                            - message: must be a label value. Use up to 63 letters, digits, dashes, underscores
                                and dots, with a letter or digit at each end
                              rule: self.matches(r'^([^\W_]([-\w.]{0,61}[^\W_])?)?$')
                          maxItems: 1000
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: the operators In and NotIn need values. List at least one
                        rule: '!(self.operator in [''In'', ''NotIn'']) || has(self.values) && size(self.values)
                          > 0'
                      - message: the operators Exists and DoesNotExist take no values. Remove them, or
                          use In or NotIn
                        rule: self.operator in ['In', 'NotIn'] || !has(self.values) || size(self.values)
                          == 0
                    maxItems: 32
                    type: array
                type: object
              watchConfigMaps:
                description: ConfigMaps in this namespace whose creation, change or deletion starts a
                  run. They need not exist, and their data is not passed to templates.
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
              suspend:
                description: While true, no node starts a run. Clearing it starts one at once.
                type: boolean
              enforcement:
                description: 'Audit runs in check mode: it reports the phase Drifted, and changes and
                  restarts nothing.'
                enum:
                - Enforce
                - Audit
                type: string
              driftPolicy:
                description: Immediate runs as soon as a path that the type declares is changed.
                enum:
                - Interval
                - Immediate
                type: string
              valuesFrom:
                description: Keys of Secrets and ConfigMaps in this namespace, as .Values. A change starts
                  a run.
                items:
                  description: A value for templates, from a Secret or a ConfigMap.
                  properties:
                    name:
                      description: Templates see it as .Values.NAME.
                      type: string
                    secretKeyRef:
                      description: A Secret's key. It makes the whole NodeConfig sensitive.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                        key:
                          description: The key in the object's data.
                          minLength: 1
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    configMapKeyRef:
                      description: A ConfigMap's key.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                        key:
                          description: The key in the object's data.
                          minLength: 1
                          type: string
                      required:
                      - name
                      - key
                      type: object
                  required:
                  - name
                  type: object
                type: array
              when:
                description: A template that renders true or false. A node where it is false is Skipped.
                type: string
              serviceAction:
                description: What a change does to services. The last two leave a stopped unit stopped.
                enum:
                - Restart
                - Reload
                - TryRestart
                type: string
              timeout:
                description: The longest that one run of the role may take. Defaults to --default-timeout.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero. Write numbers with the units h, m or s, such
                    as 10m or 1h30m; a day is 24h
                  rule: self == '' || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                    && duration(self) > duration('0s')
              dependsOn:
                description: What must have been applied on a node, restarts included, before this runs
                  there.
                items:
                  description: What must have been applied on a node first.
                  properties:
                    name:
                      description: A NodeConfig's name.
                      type: string
                    namespace:
                      description: That NodeConfig's namespace. Defaults to this one's.
                      type: string
                    role:
                      description: A role that NodeConfigs in any namespace list in provides.
                      type: string
                  type: object
                type: array
              provides:
                description: The roles that this config fulfils for others' dependsOn.
                items:
                  type: string
                type: array
              healthCheck:
                description: What must hold after a change and its restarts. If it does not, the run fails.
                properties:
                  command:
                    description: A command for the host's /bin/sh, rendered like a param. Exit 0 means
                      healthy.
                    type: string
                  httpGet:
                    description: An HTTP request, in place of a command.
                    properties:
                      url:
                        description: An http or https URL, rendered like a param. The request comes from
                          the host.
                        minLength: 1
                        type: string
                    required:
                    - url
                    type: object
                  timeout:
                    description: How long the check is retried. Defaults to 60s.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero. Write numbers with the units h, m or s,
                        such as 10m or 1h30m; a day is 24h
                      rule: self == '' || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                        && duration(self) > duration('0s')
                type: object
                x-kubernetes-validations:
                - message: needs either a command or httpGet
                  rule: (has(self.command) && self.command != '') != has(self.httpGet)
              onFailureStrategy:
                description: retry tries again, with backoff. rollback restores the files, and leaves
                  that revision alone. Any other name is that of a KeelConfig's strategy.
                type: string
              rollout:
                description: Has the controller admit nodes to a change a few at a time, and stop on failures.
                properties:
                  maxUnavailable:
                    description: 'How many nodes may be changing or soaking at once: a number, or a percentage
                      of the matching nodes, rounded down but never to 0. Defaults to 1.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of nodes from 1 up, without quotes, or a percentage such
                        as 10%
                      rule: 'type(self) == int ? self >= 1 && self <= 1000000 : self == '''' || self.matches(''^([1-9][0-9]?|100)%$'')'
                  maxFailures:
                    description: How many nodes may fail before no more are admitted. Defaults to 0.
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  soak:
                    description: How long a changed Node must stay Ready before its slot goes to the next.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration. Write numbers with the units h, m or s, such as 0s,
                        10m or 1h30m; a day is 24h
                      rule: self in ['', '0'] || self.matches(r'^\+?((\d+\.?\d*|\.\d+)([nu\x{b5}\x{3bc}m]?s|m|h))+$')
                  canary:
                    description: Selects the nodes that go before all others.
                    properties:
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label value. Use up to 63 letters, digits, dashes, underscores
                              and dots, with a letter or digit at each end
                            rule: self.matches(r'^([^\W_]([-\w.]{0,61}[^\W_])?)?$')
                        description: Labels that must all be present, with these values.
                        maxProperties: 256
                        type: object
                        x-kubernetes-validations:
                        - message: each key must be a label key. Use an optional lower-case prefix such
                            as example.com/, then up to 63 letters, digits, dashes, underscores and dots,
                            with a letter or digit at each end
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
                              - message: must be a label key. Use an optional lower-case prefix such as
                                  example.com/, then up to 63 letters, digits, dashes, underscores and
                                  dots, with a letter or digit at each end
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
                              maxItems: 1000
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: the operators In and NotIn need values. List at least one
                            rule: '!(self.operator in [''In'', ''NotIn'']) || has(self.values) && size(self.values)
                              > 0'
                          - message: the operators Exists and DoesNotExist take no values. Remove them,
                              or use In or NotIn
                            rule: self.operator in ['In', 'NotIn'] || !has(self.values) || size(self.values)
                              == 0
                        maxItems: 32
                        type: array
                    type: object
                type: object
              disruption:
                description: A change then waits for the cluster's maintenance windows and budgets. Drain
                  also empties the node. RebootIfNeeded also reboots it if the role asks, and Reboot after
                  any change.
                enum:
                - InPlace
                - Drain
                - RebootIfNeeded
                - Reboot
                type: string
              deletionPolicy:
                description: Revert removes the config's changes from every node before the object goes.
                enum:
                - Orphan
                - Revert
                type: string
              requiredForScheduling:
                description: A matching node keeps the taint keel.tlspu.io/unconfigured until it has applied
                  this.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: needs either a type or steps
              rule: (has(self.type) && self.type != '') != (has(self.steps) && size(self.steps) > 0)
            - message: has params or vars beside steps. Move them into a step
              rule: '!(has(self.steps) && size(self.steps) > 0 && (has(self.params) && size(self.params)
                > 0 || has(self.vars) && size(dyn(self.vars)) > 0))'
            - message: 'asks for a rollback with a disruption that may reboot, which would undo the change.
                Use onFailureStrategy: retry, or disruption: Drain'
              rule: '!(has(self.onFailureStrategy) && self.onFailureStrategy == ''rollback'' && has(self.disruption)
                && self.disruption in [''RebootIfNeeded'', ''Reboot''])'
          status:
            description: What the nodes have done. Each node's agent writes its own entry, and the controller
              sums them up.
            properties:
              observedGeneration:
                description: 'The generation that the controller last judged. Until there is a summary:
                  the generation that some node last ran, or -1 before any has.'
                format: int64
                type: integer
              revision:
                description: The revision that every matching node should apply.
                type: string
              revisionTime:
                description: When that revision began.
                format: date-time
                type: string
              summary:
                description: The matching nodes, counted by state.
                properties:
                  matched:
                    description: Nodes that the selector matches.
                    type: integer
                  applied:
                    description: Nodes whose last run of this revision succeeded.
                    type: integer
                  failed:
                    description: Nodes whose last run of this revision failed.
                    type: integer
                  waiting:
                    description: Nodes that have yet to finish this revision.
                    type: integer
                  drifted:
                    description: Nodes that report that they differ from this revision.
                    type: integer
                  unreachable:
                    description: Nodes that have been NotReady since before this revision, and have not
                      run it.
                    type: integer
                type: object
              appliedOfMatched:
                description: Two of the counts as text, such as 3/5.
                type: string
              statusMode:
                description: Is reports while the controller sums up NodeReports. Then nodes is a sample
                  of those that fail.
                type: string
              configNamespace:
                description: Where the controller reads KeelConfigs. Absent while keel-system has none
                  to read.
                type: string
              conditions:
                default:
                - type: Ready
                  status: Unknown
                  reason: Pending
                  message: The controller has not seen this NodeConfig yet.
                  lastTransitionTime: '1970-01-01T00:00:00Z'
                description: Ready, Reconciling and Stalled, as kstatus reads them.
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
              nodes:
                additionalProperties:
                  description: The last result that one node stored.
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
                  type: object
                default: {}
                description: Each node's last stored result, by node name. With NodeReports, only some
                  failing nodes.
                type: object
                x-kubernetes-map-type: atomic
            type: object
            default:
              observedGeneration: -1
              conditions:
              - type: Ready
                status: Unknown
                reason: Pending
                message: The controller has not seen this NodeConfig yet.
                lastTransitionTime: '1970-01-01T00:00:00Z'
              nodes: {}
        required:
        - spec
        type: object
