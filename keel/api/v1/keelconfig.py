"""The KeelConfig resource."""

from typing import Annotated, Any, Final, Literal

from pydantic import Field

from keel.api.v1.defaults import ImageRedirect, PackageRedirect, Strategy
from keel.api.v1.maintenance import Maintenance
from keel.api.v1.nodeconfig import Metadata
from keel.api.v1.references import LocalReference, ObjectName
from keel.api.v1.status import Condition, StatusModel, unjudged
from keel.api.validation import cel, model, names
from keel.api.validation.model import Model
from keel.api.validation.timespans import PositiveDuration

KIND: Final = "KeelConfig"
PLURAL: Final = "keelconfigs"
DEFAULT_NAMESPACE: Final = "keel-system"

_UNJUDGED = unjudged("The controller has not seen this KeelConfig. Only those in Keel's own namespace are read.")


class NamedStrategy(Model):
    """A strategy that spec.onFailureStrategy can name."""

    name: str = Field(min_length=1, description="Any name but retry and rollback.")
    strategy: Strategy = Field(default=Strategy(), description="What follows a failed run.")


class ContextReference(LocalReference):
    """A ConfigMap."""

    namespace: Annotated[str, model.checked_by(names.check_namespace)] | None = Field(
        default=None, description="Its namespace. Defaults to Keel's own."
    )


class KeelConfigSpec(Model):
    """Settings for the whole cluster. Several KeelConfigs are combined in the order of their names."""

    default_interval: PositiveDuration | None = Field(
        default=None, description="Replaces --default-interval. The last one that sets it counts."
    )
    default_timeout: PositiveDuration | None = Field(
        default=None, description="The timeout of a NodeConfig that sets none. The last one that sets it counts."
    )
    default_package_interval: PositiveDuration | None = Field(
        default=None,
        description="The default interval of download, archive and the package types. The last one counts.",
    )
    spec_patch: dict[str, Any] | None = Field(
        default=None,
        description="A JSON merge patch over every NodeConfig's spec. The last one counts, and is never merged.",
    )
    on_failure_strategies: list[NamedStrategy] = Field(
        default=[], description="Named strategies. A later one replaces an earlier one of the same name."
    )
    default_on_failure_strategy: str | None = Field(
        default=None, description="The strategy of a NodeConfig that names none. All that set it must agree."
    )
    cluster_roles: list[str] = Field(
        default=[], description="Roles that are fulfilled outside Keel. They satisfy dependsOn."
    )
    default_contexts: list[ContextReference] = Field(
        default=[], description="ConfigMaps whose data templates see as .Context. Each must exist."
    )
    default_namespace_contexts: list[ObjectName] = Field(
        default=[],
        description="Names of ConfigMaps in the NodeConfig's namespace. Those that exist override the former.",
    )
    package_redirects: list[PackageRedirect] = Field(
        default=[],
        max_length=cel.MOST_REDIRECTS,
        description="For the URLs of download, archive and package_repository. The first match counts.",
    )
    image_redirects: list[ImageRedirect] = Field(
        default=[], description="For the template helper imageRedirect. The first match counts."
    )
    maintenance: Maintenance | None = Field(
        default=None,
        description="Lets the controller take nodes out of service for spec.disruption. {} takes the defaults. "
        "The last one counts, and is never merged.",
    )


class KeelConfigStatus(StatusModel):
    """Whether the KeelConfigs, taken together, are in use."""

    observed_generation: int = Field(
        default=-1, description="The generation that the controller last judged.", json_schema_extra={"format": "int64"}
    )
    conditions: list[Condition] = Field(
        default=[_UNJUDGED],
        description="Ready and Stalled, as kstatus reads them.",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )


class KeelConfig(Model):
    """A KeelConfig holds defaults, shared template data and redirects for every NodeConfig."""

    api_version: Literal["keel.tlspu.io/v1"] = "keel.tlspu.io/v1"
    kind: Literal["KeelConfig"] = KIND
    metadata: Metadata
    spec: KeelConfigSpec = Field(default=KeelConfigSpec(), description=KeelConfigSpec.__doc__)
