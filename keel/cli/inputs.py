"""What the local commands read: manifests, checked against the types, and facts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from keel import manifests
from keel.api.effective.config import EffectiveConfig
from keel.api.v1 import keelconfig, nodeconfig
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.revision import InputVersion
from keel.api.validation import names
from keel.bundles import unfetched
from keel.cli import keelconfig_files, output
from keel.cli.bundle_files import Types
from keel.errors import InputError
from keel.facts import collect, snapshot
from keel.facts.snapshot import Facts
from keel.host import facts as host_facts
from keel.manifests import Document, KeelConfigDocument, Located, Manifests, generated
from keel.reconcile.select import together
from keel.registry import lint
from keel.render import steps, validate

_NO_KEELCONFIGS = "The KeelConfigs do not load, so no NodeConfig was checked or applied. Fix them first."
_UNCHECKED = InputError(
    reason="BundleMissing",
    message="the type and its params are not checked, since they are in the bundle. Give that with --bundle.",
    field=("spec", "source"),
)


@dataclass(frozen=True)
class Checked:
    """A document after validation. Each error and warning starts with its position in the file."""

    document: Located
    errors: list[str]
    warnings: list[str]
    config: NodeConfig | None = None
    """The NodeConfig as it is to be run, if it is one and nothing is wrong with it."""
    inputs: tuple[InputVersion, ...] = ()
    """What stands in for the ConfigMaps and Secrets that it uses."""

    @property
    def identity(self) -> dict[str, object]:
        """The keys that each item of a JSON result starts with."""
        kind = {"kind": keelconfig.KIND} if isinstance(self.document, KeelConfigDocument) else {}
        return {"name": self.document.name, "namespace": self.document.namespace, **kind}

    @property
    def title(self) -> str:
        kind = f" ({keelconfig.KIND})" if isinstance(self.document, KeelConfigDocument) else ""
        return f"{self.document.namespace}/{self.document.name}{kind}"


def read_manifests(
    sources: Sequence[str], types: Types, config_namespace: str | None = None, *, validating: bool = False
) -> list[Checked]:
    """Return the input's faulty KeelConfigs, then its NodeConfigs in order, and say on stderr what is wrong with them.

    When `validating`, sound KeelConfigs are returned too, and files without any may rely on the cluster's.
    """
    loaded, namespace = load(sources, config_namespace)
    combined = keelconfig_files.combine(loaded, namespace)
    if not (loaded.documents or (validating and loaded.keelconfigs)):
        message = f"{', '.join(sources)}: found no NodeConfig. Give -f a manifest that has kind: NodeConfig."
        raise InputError(reason="NoNodeConfig", message=message)

    types.use(loaded)
    lenient = validating and not combined.given
    checked = [_check(each, loaded, combined.effective, types, lenient=lenient) for each in loaded.documents]
    if validating:
        _add_what_nodes_would_find(checked, types)
    for each in checked:
        output.problems((message for message in each.errors if message != _NO_KEELCONFIGS), each.warnings)
    if combined.effective is None:
        output.error(_NO_KEELCONFIGS)
    shown = [each for each in combined.results if validating or each.errors]
    return [*(Checked(each.document, each.errors, each.warnings) for each in shown), *checked]


def load(
    sources: Sequence[str], config_namespace: str | None, namespace: str = nodeconfig.DEFAULT_NAMESPACE
) -> tuple[Manifests, str]:
    """Return what the files hold, and Keel's namespace."""
    home = config_namespace or keelconfig.DEFAULT_NAMESPACE
    names.check_namespace(home)
    loaded = manifests.load(sources, namespace, home)
    for note in loaded.notes:
        output.note(note)
    return loaded, home


def _check(
    document: Document, loaded: Manifests, effective: EffectiveConfig | None, types: Types, *, lenient: bool
) -> Checked:
    if document.config is None or effective is None:
        return Checked(document, list(map(document.describe, document.problems)) or [_NO_KEELCONFIGS], [])
    config, found = keelconfig_files.check(document.config, effective, loaded, types)
    tolerated = [each for each in found if lenient and each.reason == "UnknownStrategy"]
    errors = [document.describe(each) for each in found if each not in tolerated]
    if config is None:
        return Checked(document, errors, [])
    doubts = [*tolerated, *validate.warnings(config, types.of(config)), *generated.missed(document.config, loaded)]
    warnings = list(map(document.describe, doubts))
    return Checked(document, errors, warnings, None if errors else config, loaded.inputs_of(config, effective))


def _add_what_nodes_would_find(checked: Sequence[Checked], types: Types) -> None:
    """Add unknown names in templates, tasks that cannot work, and clashes. What may still run is only a warning."""
    sound = {each.config.ref.key: (each, each.config) for each in checked if each.config}
    found = [(key, *unknown) for key, (_, config) in sound.items() for unknown in validate.unknown_names(config)]
    for key, (_, config) in sound.items():
        if (registry := types.of(config)) is unfetched.NO_TYPES:
            found.append((key, _UNCHECKED, False))
        for step in steps.of(config):
            if config_type := registry.loaded(step.config.spec.type):
                doubts = lint.warnings(config_type, registry, may_reboot=config.spec.may_reboot)
                found += [(key, warning, False) for warning in step.locate_all(doubts)]
    shared = together.findings([config for _, config in sound.values()], types.of)
    for key, error, is_certain in (*found, *((each.key, each.error, each.is_certain) for each in shared)):
        each, _ = sound[key]
        (each.errors if is_certain else each.warnings).append(each.document.describe(error))


def read_facts(facts_file: str | None, root: Path | None) -> Facts:
    """Return the facts in the file, or else those of the root."""
    if facts_file is not None:
        raw, describe = manifests.load_mapping(facts_file)
        try:
            return snapshot.parse(raw)
        except InputError as error:
            raise error.reworded(describe(error)) from error
    if root is not None:
        return Facts(node=collect.node_facts(None, host_facts.read(root)))
    output.note("All facts are empty. Give --facts-file or --root to render for a node.")
    return Facts()
