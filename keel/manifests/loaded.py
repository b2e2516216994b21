"""What the files that -f names hold."""

from collections.abc import Callable
from dataclasses import dataclass, field

from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import references
from keel.api.v1.keelconfig import KeelConfigSpec
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.revision import InputVersion
from keel.errors import InputError

ObjectKey = tuple[str, str, str]
"""Kind, namespace and name."""


@dataclass(frozen=True)
class Located:
    """An object in a file, with the problems that kept it from being read."""

    name: str
    namespace: str
    problems: list[InputError]
    locate: Callable[[InputError], str] = field(repr=False, compare=False)

    def describe(self, error: InputError) -> str:
        """Return "FILE:LINE:COLUMN: message" for one of `problems`, or for any error in a field of this document."""
        return f"{self.locate(error)}: {error.message}"


@dataclass(frozen=True)
class Document(Located):
    """A NodeConfig, or something that could not be read."""

    config: NodeConfig | None = None


@dataclass(frozen=True)
class KeelConfigDocument(Located):
    """A KeelConfig, or what was meant for one."""

    spec: KeelConfigSpec | None = None


@dataclass(frozen=True)
class Manifests:
    documents: list[Document] = field(default_factory=list)
    keelconfigs: list[KeelConfigDocument] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Those of the notes that name files or directories which were not read."""
    stand_ins: dict[ObjectKey, InputVersion] = field(default_factory=dict)
    """The ConfigMaps and Secrets."""
    without_namespace: dict[tuple[str, str], InputVersion] = field(default_factory=dict)
    """Those of them that name no namespace, by kind and name."""
    refused: set[ObjectKey] = field(default_factory=set)
    """The objects that have a name, and could not be read."""

    def stand_ins_at(self, effective: EffectiveConfig) -> dict[ObjectKey, InputVersion]:
        """Return the ConfigMaps and Secrets. One with no namespace is also in Keel's, if a KeelConfig looks there."""
        contexts = (each for each in effective.spec.default_contexts if each.namespace in (None, effective.namespace))
        named = {("ConfigMap", each.name) for each in contexts}
        named |= {("Secret", name) for each in effective.spec.package_redirects for name in each.secrets}
        at_home = {
            (kind, effective.namespace, name): self.without_namespace[kind, name]
            for kind, name in named & set(self.without_namespace)
        }
        return at_home | self.stand_ins

    def inputs_of(self, config: NodeConfig, effective: EffectiveConfig) -> tuple[InputVersion, ...]:
        given, found = self.stand_ins_at(effective), []
        for each in config.spec.inputs:
            match = given.get((each.kind, *references.locate(each.name, config.ref.namespace)))
            uid, data = (match.uid, match.data) if match else ("", {})
            found.append(InputVersion(each.kind, each.name, uid, data=data))
        return tuple(found)
