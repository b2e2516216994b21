"""The KeelConfigs among the files, combined, and the NodeConfigs as they are to be run under them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from keel.api.effective.config import EffectiveConfig, blame_the_patch
from keel.api.effective.merge import SetError
from keel.api.v1 import references
from keel.api.v1.keelconfig import KeelConfigSpec
from keel.api.v1.nodeconfig import InvalidConfigError, NodeConfig
from keel.bundles import unfetched
from keel.cli import output
from keel.cli.bundle_files import Types
from keel.errors import InputError
from keel.manifests import KeelConfigDocument, Manifests


@dataclass(frozen=True)
class LoadResult:
    """What is wrong with one KeelConfig. Each error and warning starts with its position in the file."""

    document: KeelConfigDocument
    errors: list[str]
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Combined:
    effective: EffectiveConfig | None
    """None if the set does not load."""
    results: list[LoadResult]
    given: list[str]
    """The names of the files' KeelConfigs that are in Keel's namespace."""

    @property
    def has_errors(self) -> bool:
        return any(each.errors for each in self.results)


def combine(loaded: Manifests, namespace: str, stored: Mapping[str, KeelConfigSpec] | None = None) -> Combined:
    """Put the files' in place of the stored ones of their names, and say on stderr what is wrong with them.

    Raises:
        SetError: A stored one is the one to fix.
    """
    results = [LoadResult(each, list(map(each.describe, each.problems))) for each in loaded.keelconfigs]
    own = [each for each in results if each.document.namespace in (namespace, "")]
    for each in results:
        if each.document.namespace not in (namespace, ""):
            each.warnings.append(_elsewhere(each.document, namespace))
    effective = None
    if not any(each.errors for each in own):
        specs = {each.document.name: each.document.spec for each in own if each.document.spec}
        try:
            effective = EffectiveConfig.of(namespace, {**(stored or {}), **specs})
        except SetError as error:
            if (faulty := next((each for each in own if each.document.name == error.name), None)) is None:
                raise
            faulty.errors.append(faulty.document.describe(error))
    for each in results:
        output.problems(each.errors, each.warnings)
    return Combined(effective, results, [each.document.name for each in own])


def _elsewhere(document: KeelConfigDocument, namespace: str) -> str:
    message = (
        f"the KeelConfig {document.name} has no effect, since Keel's namespace is {namespace}. "
        f"Move it there, or give --config-namespace {document.namespace}."
    )
    return document.describe(InputError(reason="OtherNamespace", message=message, field=("metadata", "namespace")))


def check(
    written: NodeConfig, effective: EffectiveConfig, loaded: Manifests, types: Types
) -> tuple[NodeConfig | None, list[InputError]]:
    """Return the config as it is to be run, if it can be made, and its faults."""
    try:
        config = effective.effective(written)
        registry = types.of(config)
    except InvalidConfigError as error:
        return None, error.problems
    except InputError as error:
        return None, [error]
    problems = unfetched.problems(config, registry)
    if problems and effective.spec.spec_patch:
        own = {each.message for each in unfetched.problems(written, registry)}
        problems = [each if each.message in own else blame_the_patch(each) for each in problems]
    for context in config.spec.cluster_defaults.contexts:  # One that may be missing would else be passed over.
        if ("ConfigMap", *references.locate(context.name, "")) in loaded.refused:
            message = f"the context ConfigMap {context.name} could not be read. Fix that first."
            problems.append(InputError(reason="InvalidContext", message=message))
    return config, problems
