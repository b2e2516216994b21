"""Fix a config's inputs for the length of a run, and name them with a revision."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from keel.api.v1 import maintenance, revision
from keel.api.v1.nodeconfig import ConfigRef, NodeConfig
from keel.api.v1.revision import InputVersion
from keel.api.v1.selector import LabelSelector
from keel.api.validation import duration
from keel.errors import KeelError
from keel.reconcile.select.ownership import Seniority


@dataclass(frozen=True)
class Candidate:
    """A stored NodeConfig, as its source knows it now."""

    ref: ConfigRef
    generation: int
    selector: LabelSelector | None
    config: NodeConfig | KeelError
    """The error stands in for one that is malformed."""
    inputs: tuple[InputVersion, ...] | KeelError | None = ()
    """None while they are not known yet, and an error if they cannot be read."""
    run_request: str | None = None
    position: int = 0
    """Its position in a list of manifests."""
    reverting: bool = False
    """Whether it is deleted, and held until the nodes have undone it."""
    not_before: datetime | None = None
    superseded: bool = False
    """Whether it is the last completed revision of a rollout, which the config's dependents have no use for."""

    @property
    def seniority(self) -> Seniority:
        created = None if isinstance(self.config, KeelError) else self.config.metadata.creation_timestamp
        return created.timestamp() if created else math.inf, self.position, self.ref.key


@dataclass(frozen=True)
class Resolved:
    candidate: Candidate
    revision: str
    trigger_digest: str | None
    interval: timedelta
    suspended: bool = False
    audit: bool = False
    timeout: timedelta | None = None
    service_action: str = "Restart"
    rolls_back: bool = False
    retries_before_rollback: int = 0
    most_retries: int | None = None
    """How often a failure that is not rolled back is tried again. None is no limit."""
    rolls_out: bool = False
    alone: bool = False
    """Whether earlier restarts are made first, and nothing else runs until it ends."""
    role_digest: str | None = None
    """The version of its added roles. A revert has none."""
    disruption: str = ""

    @property
    def may_reboot(self) -> bool:
        return maintenance.may_reboot(self.disruption)

    @property
    def ref(self) -> ConfigRef:
        return self.candidate.ref

    @property
    def reverting(self) -> bool:
        return self.candidate.reverting


def resolve(candidate: Candidate, default_interval: timedelta, role_digest: str | None = None) -> Resolved:
    undoing = revision.of_revert(candidate.ref.uid) if candidate.reverting else ""
    if isinstance(candidate.config, KeelError):
        return Resolved(candidate, revision=undoing, trigger_digest=None, interval=default_interval)
    spec = candidate.config.spec
    inputs = candidate.inputs if isinstance(candidate.inputs, tuple) else None
    watched = {("ConfigMap", each.name) for each in spec.watch_config_maps}
    return Resolved(
        candidate,
        revision=undoing or ("" if inputs is None else revision.of(candidate.ref.uid, spec, inputs)),
        trigger_digest=revision.trigger_digest(each for each in inputs or () if (each.kind, each.name) in watched),
        interval=duration.parse_positive(spec.interval) if spec.interval else default_interval,
        suspended=spec.suspend,
        audit=spec.enforcement == "Audit" and not undoing,
        timeout=duration.parse_positive(spec.timeout) if spec.timeout else None,
        service_action=spec.service_action,
        rolls_back=spec.rolls_back and not (undoing or spec.may_reboot),
        retries_before_rollback=spec.retries or 0,
        most_retries=None if spec.rolls_back or undoing else spec.retries,
        rolls_out=spec.rollout is not None,
        alone=spec.runs_alone,
        role_digest=None if undoing else role_digest,
        disruption=spec.disruption or "",
    )
