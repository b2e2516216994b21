"""The NodeConfig resource."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Final, Literal, Self, TypeVar

from pydantic import ConfigDict, Field, ValidationError, field_validator, model_validator

from keel.api.v1 import maintenance, variables
from keel.api.v1.defaults import NOTHING, ClusterDefaults
from keel.api.v1.policies import HealthCheck, Rollout
from keel.api.v1.references import Dependency, Input, LocalReference, ObjectName, ValueSource
from keel.api.v1.selector import LabelSelector
from keel.api.v1.source import Source
from keel.api.v1.steps import Step, without_null_params
from keel.api.validation import cel, model, names, problems
from keel.api.validation.model import LenientModel, Model
from keel.api.validation.problems import Spelling
from keel.api.validation.timespans import PositiveDuration
from keel.errors import InputError

GROUP: Final = "keel.tlspu.io"
VERSION: Final = "v1"
API_VERSION: Final = f"{GROUP}/{VERSION}"
KIND: Final = "NodeConfig"
PLURAL: Final = "nodeconfigs"
DEFAULT_NAMESPACE: Final = "default"
STRATEGIES: Final = ("retry", "rollback")
REVERT_FINALIZER: Final = f"{GROUP}/revert"
UNCONFIGURED_TAINT: Final = f"{GROUP}/unconfigured"
_Shape = TypeVar("_Shape", bound=Model)

# The model leaves the name to keel.render, which checks it once it is rendered.
Service = Annotated[str, Field(max_length=cel.LONGEST_SERVICE), cel.UNIT_CHARACTERS, cel.UNIT_IS_WHOLE, cel.UNIT_LENGTH]


class InvalidConfigError(InputError):
    """A NodeConfig breaks its schema. Reason, message and field are those of the first problem."""

    def __init__(self, found: list[InputError]) -> None:
        first = found[0]
        more = f" ({len(found) - 1} more to fix: see keel validate.)" if found[1:] else ""
        super().__init__(reason=first.reason, message=first.message + more, field=first.field)
        self.problems = found


@dataclass(frozen=True, order=True)
class ConfigRef:
    """Which NodeConfig. The UID tells it from an earlier one of the same name."""

    namespace: str
    name: str
    uid: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class Metadata(LenientModel):
    name: ObjectName
    namespace: Annotated[str, model.checked_by(names.check_namespace)] = DEFAULT_NAMESPACE
    uid: str = ""
    generation: int = 0
    resource_version: str = ""
    labels: dict[str, str] = Field(default={})
    annotations: dict[str, str] = Field(default={})
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    @field_validator("labels", "annotations", mode="before")
    @classmethod
    def _read_null_as_empty(cls, raw: Any) -> Any:
        return {key: "" if value is None else value for key, value in raw.items()} if isinstance(raw, dict) else raw


class NodeConfigSpec(Model):
    """What to keep true on the nodes, and how often to check it."""

    model_config = ConfigDict(
        json_schema_extra={
            "x-kubernetes-validations": [
                each.to_json() for each in (cel.TYPE_OR_STEPS, cel.NOTHING_BESIDE_STEPS, cel.NO_ROLLBACK_WITH_REBOOT)
            ]
        }
    )

    type: str = Field(
        default="", description="The type that interprets params, such as file. `keel types` lists the types."
    )
    steps: Annotated[list[Step], Field(max_length=cel.MOST_STEPS), cel.STEP_NAMES_DIFFER] = Field(
        default=[],
        description="In place of type and params: several, which run in order, and roll out and roll back together.",
    )
    source: Source | None = Field(
        default=None, description="A bundle of Ansible roles, in which type is looked up first."
    )
    interval: PositiveDuration | None = Field(
        default=None,
        description="How often a successful run repeats: a positive Go duration such as 30m or 24h, with no d unit. "
        "Defaults to the agent's --default-interval. A spec edit or a watched ConfigMap's change runs at once.",
    )
    params: dict[str, str] = Field(
        default={},
        description="The type's parameters. Each value is a string, and is rendered as a Go template against the "
        "node's facts.",
    )
    vars: dict[str, Any] = Field(
        default={},
        description="Ansible variables for an added role, as in group_vars: any YAML, at the precedence of host vars. "
        "Ansible evaluates their Jinja. They are not Go templates.",
    )
    groups: list[str] = Field(
        default=[],
        description="The Ansible groups that the node is in. Each is rendered like a param, "
        "and one that renders to nothing is left out.",
    )
    services: list[Service] = Field(
        default=[],
        max_length=cel.MOST_SERVICES,
        description="systemd units to restart, after a daemon-reload, when a run changes something. "
        "Each is rendered like a param, and must name one unit.",
    )
    node_selector: LabelSelector | None = Field(
        default=None,
        description="Selects nodes by their labels. Omitted or empty selects all nodes. "
        "A node that stops matching keeps what was applied.",
    )
    watch_config_maps: list[LocalReference] = Field(
        default=[],
        description="ConfigMaps in this namespace whose creation, change or deletion starts a run. "
        "They need not exist, and their data is not passed to templates.",
    )
    suspend: bool = Field(
        default=False, strict=True, description="While true, no node starts a run. Clearing it starts one at once."
    )
    enforcement: Literal["Enforce", "Audit"] = Field(
        default="Enforce",
        description="Audit runs in check mode: it reports the phase Drifted, and changes and restarts nothing.",
    )
    drift_policy: Literal["Interval", "Immediate"] = Field(
        default="Interval", description="Immediate runs as soon as a path that the type declares is changed."
    )
    values_from: list[ValueSource] = Field(
        default=[], description="Keys of Secrets and ConfigMaps in this namespace, as .Values. A change starts a run."
    )
    when: str | None = Field(
        default=None, description="A template that renders true or false. A node where it is false is Skipped."
    )
    service_action: Literal["Restart", "Reload", "TryRestart"] = Field(
        default="Restart", description="What a change does to services. The last two leave a stopped unit stopped."
    )
    timeout: PositiveDuration | None = Field(
        default=None, description="The longest that one run of the role may take. Defaults to --default-timeout."
    )
    depends_on: list[Dependency] = Field(
        default=[], description="What must have been applied on a node, restarts included, before this runs there."
    )
    provides: list[str] = Field(default=[], description="The roles that this config fulfils for others' dependsOn.")
    health_check: HealthCheck | None = Field(
        default=None, description="What must hold after a change and its restarts. If it does not, the run fails."
    )
    on_failure_strategy: str = Field(
        default="retry",
        description="retry tries again, with backoff. rollback restores the files, and leaves that revision alone. "
        "Any other name is that of a KeelConfig's strategy.",
    )
    rollout: Rollout | None = Field(
        default=None, description="Has the controller admit nodes to a change a few at a time, and stop on failures."
    )
    disruption: maintenance.Disruption | None = Field(
        default=None,
        description="A change then waits for the cluster's maintenance windows and budgets. Drain also empties the "
        "node. RebootIfNeeded also reboots it if the role asks, and Reboot after any change.",
    )
    deletion_policy: Literal["Orphan", "Revert"] = Field(
        default="Orphan", description="Revert removes the config's changes from every node before the object goes."
    )
    required_for_scheduling: bool = Field(
        default=False,
        strict=True,
        description="A matching node keeps the taint keel.tlspu.io/unconfigured until it has applied this.",
    )

    @property
    def types(self) -> list[str]:
        """Return the types that it uses, each once."""
        return list(dict.fromkeys(each.type for each in self.steps)) or [self.type]

    @property
    def inputs(self) -> list[Input]:
        """Return each watched ConfigMap, source of values, context and redirect's Secret, once."""
        found = {("ConfigMap", each.name): False for each in self.watch_config_maps}
        found |= {(each.kind, each.reference.name): True for each in self.values_from}
        found |= {(each.kind, each.name): True for each in self.cluster_defaults.inputs}
        return [Input(kind, name, has_values) for (kind, name), has_values in found.items()]

    @property
    def sensitive(self) -> bool:
        return any(each.secret_key_ref for each in self.values_from)

    @property
    def rolls_back(self) -> bool:
        named = self.cluster_defaults.strategy
        return named.rollback if named else self.on_failure_strategy == "rollback"

    @property
    def may_reboot(self) -> bool:
        return maintenance.may_reboot(self.disruption)

    @property
    def retries(self) -> int | None:
        """What a named strategy says of how often a failed run is tried again."""
        return self.cluster_defaults.strategy.retries if self.cluster_defaults.strategy else None

    @property
    def cluster_defaults(self) -> ClusterDefaults:
        """What a KeelConfig adds. See keel.api.effective."""
        return NOTHING

    @property
    def source_redirects(self) -> ClusterDefaults:
        """The redirects that a bundle's download follows. Its digest is pinned, so they are no part of the revision."""
        return NOTHING

    @property
    def source_secrets(self) -> list[str]:
        """The Secrets that a bundle's download may need, named as inputs are."""
        if (source := self.source) is None:
            return []
        used = self.source_redirects
        shared = [name for each in used.package_redirects if each.matches(source.url or "") for name in each.secrets]
        pulls = (each for each in used.image_redirects if each.matches(source.oci or ""))
        shared += [secret.name for each in pulls for secret in each.image_pull_secrets]
        return [*([source.secret_ref.name] if source.secret_ref else []), *map(used.secret_name, shared)]

    @property
    def needs(self) -> list[Dependency]:
        """The dependencies that are Keel's to fulfil."""
        return self.depends_on

    @property
    def runs_alone(self) -> bool:
        """Whether a failure must be this config's own, so that nothing else may run beside it."""
        return self.health_check is not None or self.rolls_back or self.rollout is not None

    _drop_null_params = field_validator("params", mode="before")(without_null_params)

    @model_validator(mode="after")
    def _has_a_type_or_steps(self) -> Self:
        def refuse(reason: str, message: str, *field: str | int) -> model.RefusalError:
            return model.RefusalError(InputError(reason=reason, message=message, field=field))

        if not (self.type or self.steps):
            raise refuse("MissingField", "is missing or is empty. Give it a value, or list spec.steps.", "type")
        for name in ("type", "params", "vars") if self.steps else ():
            if getattr(self, name):
                raise refuse("InvalidValue", "cannot stand beside spec.steps. Move it into a step.", name)
        for index, step in enumerate(self.steps):
            if step.name in (each.name for each in self.steps[:index]):
                raise refuse("InvalidName", f'"{step.name}" names two steps. Rename one.', "steps", index, "name")
        return self

    @field_validator("vars")
    @classmethod
    def _read_vars_as_stored(cls, given: dict[str, Any]) -> Any:
        return variables.as_stored(given)

    @field_validator("node_selector")
    @classmethod
    def _unset_empty_selector(cls, selector: LabelSelector | None) -> LabelSelector | None:
        return None if selector == LabelSelector() else selector


class NodeConfig(Model):
    """A NodeConfig describes one periodic task that Keel applies on every matching node."""

    api_version: Literal["keel.tlspu.io/v1"] = "keel.tlspu.io/v1"
    kind: Literal["NodeConfig"] = KIND
    metadata: Metadata
    spec: NodeConfigSpec

    @property
    def ref(self) -> ConfigRef:
        return ConfigRef(self.metadata.namespace, self.metadata.name, self.metadata.uid)


def parse(raw: Mapping[str, Any]) -> NodeConfig:
    """Return the NodeConfig in a manifest or an API response. Its status is not read, so cannot make it invalid.

    Raises:
        InvalidConfigError: With a problem for each mistake.
    """
    return parse_as(NodeConfig, raw)


def parse_as(shape: type[_Shape], raw: Mapping[str, Any], spelling: Spelling | None = None) -> _Shape:
    """Parse like `parse`, with another model. `spelling` lets messages quote values as they were written."""
    without_status = {key: value for key, value in raw.items() if key != "status"}
    try:
        return shape.model_validate(without_status, by_alias=True, by_name=False)
    except ValidationError as error:
        raise InvalidConfigError(problems.explain(error, shape, spelling)) from None


def is_reverting(raw: Mapping[str, Any]) -> bool:
    """Return whether a stored config is deleted, and held until the nodes have reverted it."""
    metadata = raw["metadata"]
    held = bool(metadata.get("deletionTimestamp")) and REVERT_FINALIZER in metadata.get("finalizers", ())
    return held and raw["spec"].get("deletionPolicy") == "Revert"


def readable_selector(raw: Mapping[str, Any]) -> LabelSelector | None:
    """Return a stored config's selector, even if the rest is malformed. One that cannot be read matches every node."""
    try:
        return LabelSelector.model_validate(raw["spec"]["nodeSelector"])
    except (KeyError, TypeError, ValidationError):
        return None
