"""The combined configuration, and what it makes of a NodeConfig. Agents, the controller and commands all use this.

These make a new revision of a NodeConfig: a default, patch or strategy that changes its spec; the contexts, if a
template has .Context; an image redirect that a call may match first; and a package redirect, with its Secrets, that its
url may match first. A run in progress ends with the configuration that it began with.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import Field

from keel.api.effective import builtin_types, merge, mergepatch
from keel.api.v1 import keelconfig, nodeconfig, variables
from keel.api.v1.defaults import NOTHING, ClusterDefaults, Context, ImageRedirect, PackageRedirect, without_login
from keel.api.v1.keelconfig import KeelConfigSpec
from keel.api.v1.nodeconfig import InvalidConfigError, NodeConfig, NodeConfigSpec
from keel.api.v1.references import Dependency
from keel.api.v1.steps import Step
from keel.errors import InputError

REDIRECTED_PARAM = "url"

_USES_CONTEXT = re.compile(r"\.Context\b")
_OPEN_LOGIN = re.compile(r"(?<=://)[^/]*:[^/]*\Z")  # As in https://user:{{ .Values.password }}@example.com
_OPEN_HOST = re.compile(r"(?<=://)[^/]*\Z")  # As in https://user-{{ .Node.Name }}:password@example.com
_IMAGE_CALL = re.compile(r'\bimageRedirect\b(?:\s+"([^"\\]*)")?')


class EffectiveSpec(NodeConfigSpec):
    """A spec with the cluster's defaults. One that takes nothing from them keeps its revision."""

    defaults: ClusterDefaults = Field(default=NOTHING, alias="fromSite")  # Revisions are digests of this key.
    outside_roles: list[str] = Field(default=[], exclude=True)
    all_redirects: ClusterDefaults = Field(default=NOTHING, exclude=True)

    @property
    def cluster_defaults(self) -> ClusterDefaults:
        return self.defaults

    @property
    def source_redirects(self) -> ClusterDefaults:
        return self.all_redirects

    @property
    def needs(self) -> list[Dependency]:
        return [each for each in self.depends_on if each.role not in self.outside_roles]


@dataclass(frozen=True)
class EffectiveConfig:
    """The KeelConfigs of Keel's namespace, combined."""

    namespace: str = keelconfig.DEFAULT_NAMESPACE
    spec: KeelConfigSpec = field(default_factory=KeelConfigSpec)

    @classmethod
    def of(cls, namespace: str, specs: Mapping[str, KeelConfigSpec]) -> Self:
        """Combine the KeelConfigs' specs, given by name, or raise SetError."""
        return cls(namespace, merge.combine(specs))

    def patched(self, raw: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return a stored NodeConfig with specPatch applied, and with the rollout that a disruption implies."""
        patched = self._with_the_patch(raw)
        spec = patched.get("spec")
        if isinstance(spec, dict) and spec.get("disruption") and spec.get("rollout") is None:
            return {**patched, "spec": spec | {"rollout": {"maxUnavailable": "100%"}}}
        return patched

    def _with_the_patch(self, raw: Mapping[str, Any]) -> Mapping[str, Any]:
        if not (patch := self.spec.spec_patch):
            return raw
        spec = mergepatch.apply(raw["spec"], {key: value for key, value in patch.items() if key != "vars"})

        def with_vars(part: Any) -> Any:
            """Vars for every role must not fail the types that take none."""
            takes_them = isinstance(part, dict) and (spec.get("source") or str(part.get("type")) not in built_in)
            return mergepatch.apply(part, {"vars": patch["vars"]}) if takes_them and "vars" in patch else part

        built_in, steps = builtin_types.names(), spec.get("steps")
        patched = (
            spec | {"steps": list(map(with_vars, steps))} if steps and isinstance(steps, list) else with_vars(spec)
        )
        return {**raw, "spec": patched}

    def parse(self, raw: Mapping[str, Any]) -> NodeConfig:
        """Return a stored NodeConfig as it is to be run, or raise InvalidConfigError."""
        try:
            config = nodeconfig.parse(self.patched(raw))
        except InvalidConfigError as error:
            if not self.spec.spec_patch:
                raise
            raise InvalidConfigError(list(map(blame_the_patch, error.problems))) from None
        return self._complete(config)

    def effective(self, config: NodeConfig) -> NodeConfig:
        """Return a NodeConfig from a file as it is to be run, or raise InvalidConfigError."""
        spec = config.spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
        identity = {"name": config.ref.name, "namespace": config.ref.namespace}
        return config.model_copy(update={"spec": self.parse({"metadata": identity, "spec": spec}).spec})

    def _complete(self, config: NodeConfig) -> NodeConfig:
        spec, combined = config.spec, self.spec
        is_default = (
            "on_failure_strategy" not in spec.model_fields_set and combined.default_on_failure_strategy is not None
        )
        name = combined.default_on_failure_strategy if is_default else spec.on_failure_strategy
        templates = [text for text in _texts(spec) if "{{" in text]
        parts: Sequence[NodeConfigSpec | Step] = spec.steps or [spec]
        followed = [each for part in parts for each in _package_redirects(part, combined.package_redirects)]
        redirects = [each for each in combined.package_redirects if any(each is other for other in followed)]
        uses_context = any(map(_USES_CONTEXT.search, templates)) or any(
            variables.use_context(each.vars) for each in parts
        )
        cluster_defaults = ClusterDefaults(
            strategy=next((each.strategy for each in combined.on_failure_strategies if each.name == name), None),
            strategy_is_default=is_default and name != "retry",
            contexts=self._contexts(config) if uses_context else [],
            image_redirects=_image_redirects(templates, combined.image_redirects),
            package_redirects=redirects,
            secrets_namespace=self.namespace if any(each.secrets for each in redirects) else "",
        )
        package_interval = combined.default_package_interval
        if package_interval and not builtin_types.that_follow("defaultPackageInterval").issuperset(spec.types):
            package_interval = None
        additions: dict[str, Any] = {
            "interval": spec.interval or package_interval or combined.default_interval,
            "timeout": spec.timeout or combined.default_timeout,
            "on_failure_strategy": name,
            "defaults": cluster_defaults,
            "outside_roles": combined.cluster_roles,
        }
        if spec.source or spec.rollout:  # The last completed revision may have a source.
            additions["all_redirects"] = ClusterDefaults(
                image_redirects=combined.image_redirects,
                package_redirects=combined.package_redirects,
                secrets_namespace=self.namespace,
            )
        return config.model_copy(update={"spec": EffectiveSpec.model_construct(**dict(spec) | additions)})

    def _contexts(self, config: NodeConfig) -> list[Context]:
        defaults = (f"{each.namespace or self.namespace}/{each.name}" for each in self.spec.default_contexts)
        local = (f"{config.ref.namespace}/{name}" for name in self.spec.default_namespace_contexts)
        return [*(Context(name=name, required=True) for name in defaults), *(Context(name=name) for name in local)]


def blame_the_patch(problem: InputError) -> InputError:
    return problem.reworded(f"{problem.message} (This is with the KeelConfigs' specPatch applied.)")


def _texts(spec: NodeConfigSpec) -> Iterator[str]:
    yield from (*spec.params.values(), *spec.services, *spec.groups, spec.when or "")
    for step in spec.steps:
        yield from (*step.params.values(), *step.services, step.when or "")
    if check := spec.health_check:
        yield check.http_get.url if check.http_get else check.command or ""


def _image_redirects(templates: Sequence[str], redirects: Sequence[ImageRedirect]) -> list[ImageRedirect]:
    """Return those that a call may come to. With an argument that is no plain string, that is any."""
    images = [call[1] for text in templates for call in _IMAGE_CALL.finditer(text)]
    if None in images:
        return list(redirects)
    firsts = [next((each for each in redirects if each.matches(image)), None) for image in images]
    return [each for each in redirects if any(each is first for first in firsts)]


def _package_redirects(spec: NodeConfigSpec | Step, redirects: Sequence[PackageRedirect]) -> list[PackageRedirect]:
    """Return those that may be the first to match the URL, going by what comes before its first action."""
    if not (
        redirects and REDIRECTED_PARAM in spec.params and spec.type in builtin_types.that_follow("packageRedirects")
    ):
        return []
    start, action, rest = spec.params[REDIRECTED_PARAM].partition("{{")
    start, found = without_login(start.strip()), []
    if action:
        start = (_OPEN_HOST if "@" in rest else _OPEN_LOGIN).sub("", start)
    for each in redirects:
        if action and without_login(each.old_prefix).startswith(start):
            found.append(each)
        elif each.matches(start):
            return [*found, each]
    return found
