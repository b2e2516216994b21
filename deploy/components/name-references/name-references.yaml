# The fields that name another object, so that they follow namePrefix, nameSuffix and a generator's hash.
nameReference:
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {group: keel.tlspu.io, kind: NodeConfig, path: spec/valuesFrom/configMapKeyRef/name}
      - {group: keel.tlspu.io, kind: NodeConfig, path: spec/watchConfigMaps/name}
      - {group: keel.tlspu.io, kind: NodeConfig, path: spec/source/configMapRef/name}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/defaultContexts}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/defaultNamespaceContexts}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/specPatch/valuesFrom/configMapKeyRef/name}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/specPatch/watchConfigMaps/name}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/specPatch/source/configMapRef/name}
  - kind: Secret
    version: v1
    fieldSpecs:
      - {group: keel.tlspu.io, kind: NodeConfig, path: spec/valuesFrom/secretKeyRef/name}
      - {group: keel.tlspu.io, kind: NodeConfig, path: spec/source/secretRef/name}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/packageRedirects/secretRef/name}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/packageRedirects/certSecretRef/name}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/packageRedirects/proxySecretRef/name}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/packageRedirects/verify/secretRef/name}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/imageRedirects/imagePullSecrets/name}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/specPatch/valuesFrom/secretKeyRef/name}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/specPatch/source/secretRef/name}
  - kind: NodeConfig
    group: keel.tlspu.io
    fieldSpecs:
      - {group: keel.tlspu.io, kind: NodeConfig, path: spec/dependsOn/name}
      - {group: keel.tlspu.io, kind: KeelConfig, path: spec/specPatch/dependsOn/name}
