"""The last completed revision of each config that waits in a rollout."""

import binascii
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import pydantic

from keel.agent.inputs.node import NodeView
from keel.api.effective.config import EffectiveConfig, EffectiveSpec
from keel.api.v1 import history, references, revision
from keel.api.v1.nodeadmission import CompletedRevision, CompletedRevisionSpec
from keel.api.v1.nodeconfig import ConfigRef, InvalidConfigError, NodeConfig
from keel.api.v1.references import Input
from keel.api.v1.revision import InputVersion
from keel.errors import KeelError
from keel.kube import resources
from keel.kube.client import Client
from keel.kube.keelconfigs import KeelConfigs
from keel.kube.triggers import Triggers
from keel.kube.watch import Watch
from keel.reconcile.select.admission import Completed, Unavailable
from keel.reconcile.select.resolve import Candidate

NEW_FOR = timedelta(hours=1)
_NONE_YET = Unavailable("Nothing is enforced meanwhile, since no revision has completed yet.")
_UNREADABLE = Unavailable("Nothing is enforced meanwhile, since this Keel cannot read the last completed revision.")
_OUTDATED = Unavailable("Nothing is enforced meanwhile, since a KeelConfig has changed the last completed revision.")


class CompletedRevisions:
    """Watches the CompletedRevisions of waiting configs, and calls `on_change` with their keys. Not thread-safe."""

    def __init__(self, client: Client, keelconfigs: KeelConfigs, on_change: Callable[[str], None]) -> None:
        self._client = client
        self._keelconfigs = keelconfigs
        self._on_change = on_change
        self._secrets = Triggers(client, on_change, with_values=True)
        self._watches: dict[str, Watch] = {}
        self._passed_over: dict[str, ConfigRef] = {}

    def pass_over(self, ref: ConfigRef) -> None:
        """Note that the config was not for this node. If it is later, the node has changed, and is not new."""
        self._passed_over[ref.key] = ref

    def get(self, current: Candidate, view: NodeView) -> Completed | Unavailable | None:
        """Return the revision to enforce meanwhile, or why there is none, or None while that is not known."""
        ref, watch = current.ref, self._watch(current.ref)
        if not watch.synced.is_set():
            return Unavailable(watch.error.message) if watch.error else None
        raw = watch.get(ref.key)
        if raw is None or raw["spec"].get("configUID") != ref.uid:
            return _NONE_YET
        effective = self._keelconfigs.current
        try:
            stored = CompletedRevision.model_validate(raw).spec
            if (spec := spec_of(ref, stored, effective)) is None:
                return _OUTDATED
            config = with_spec(current.config, spec)
            inputs = self._inputs(ref, stored)
        except (pydantic.ValidationError, binascii.Error):
            return _UNREADABLE
        except KeelError as error:
            return Unavailable(f"Nothing is enforced meanwhile. {error.message}")
        if inputs is None:
            return None
        candidate = Candidate(ref, stored.generation, config.spec.node_selector, config, inputs, current.run_request)
        # Any other node runs it only if its own journal says that it has run that very change.
        is_new = self._is_new(ref, view, stored.completed_at)
        return Completed(candidate, is_new and effective is not None and is_genuine(ref, stored, effective))

    def release(self, key: str) -> None:
        """Stop watching what the config needed while it waited."""
        if watch := self._watches.pop(key, None):
            watch.stop()
            self._secrets.follow(key, ())

    def forget(self, key: str) -> None:
        self.release(key)
        self._passed_over.pop(key, None)

    def stop(self) -> None:
        for watch in list(self._watches.values()):
            watch.stop()
        self._secrets.stop()

    def _watch(self, ref: ConfigRef) -> Watch:
        if ref.key not in self._watches:
            self._watches[ref.key] = Watch(
                self._client,
                resources.COMPLETED_REVISIONS,
                namespace=ref.namespace,
                name=ref.name,
                transform=lambda raw: {"spec": raw["spec"]},
                on_change=lambda _: self._on_change(ref.key),
            )
            self._watches[ref.key].start()
        return self._watches[ref.key]

    def _inputs(self, ref: ConfigRef, stored: CompletedRevisionSpec) -> tuple[InputVersion, ...] | None:
        """Return the revision's inputs. No Secret's value is stored, so each Secret must still be as it was."""
        then = [each.version() for each in stored.inputs]
        wanted = [Input(each.kind, each.name, has_values=True) for each in then if each.kind == "Secret"]
        self._secrets.follow(ref.key, wanted)
        if (secrets := self._secrets.versions(ref.namespace, wanted)) is None:
            return None
        for secret in secrets:
            if secret not in then:
                name = "/".join(references.locate(secret.name, ref.namespace))
                message = f"The Secret {name} has changed since the last completed revision."
                raise KeelError(reason="SecretChanged", message=message)
        return (*secrets, *(each for each in then if each.kind != "Secret"))

    def _is_new(self, ref: ConfigRef, view: NodeView, completed_at: datetime) -> bool:
        just_joined = completed_at <= view.created and datetime.now(UTC) - view.created < NEW_FOR
        return view.unconfigured or (just_joined and self._passed_over.get(ref.key) != ref)


def spec_of(ref: ConfigRef, stored: CompletedRevisionSpec, effective: EffectiveConfig | None) -> EffectiveSpec | None:
    """Return the effective spec. One that was too large to store is derived, or None if that gives another revision."""
    if stored.config or not stored.config_spec:
        return EffectiveSpec.model_validate(stored.config)
    derived = _derive(ref, stored, effective) if effective else None
    inputs = (each.version() for each in stored.inputs)
    return derived if derived and revision.of(ref.uid, derived, inputs) == stored.revision else None


def is_genuine(ref: ConfigRef, stored: CompletedRevisionSpec, effective: EffectiveConfig) -> bool:
    """Return whether the effective spec follows from the one that the policy verified, and the KeelConfigs."""
    if not stored.config_spec:  # The policy admits none without it, so an earlier release stored this.
        return True
    derived, spec = _derive(ref, stored, effective), spec_of(ref, stored, effective)
    if derived is None or spec is None:
        return False
    # These two run nothing, so an edit of their defaults need not make a new node wait.
    dumps = (each.model_dump(mode="json", by_alias=True, exclude={"interval", "timeout"}) for each in (derived, spec))
    return history.same(*map(history.content, dumps))


def with_spec(current: object, spec: EffectiveSpec) -> NodeConfig:
    """Return the config with that spec. What no dump holds is not verified, so it comes from the current one."""
    assert isinstance(current, NodeConfig)
    assert isinstance(current.spec, EffectiveSpec)
    kept = {"suspend": False, "all_redirects": current.spec.all_redirects, "outside_roles": current.spec.outside_roles}
    kept["disruption"] = current.spec.disruption  # It is no part of the revision, and may have been added since.
    return current.model_copy(update={"spec": spec.model_copy(update=kept)})


def _derive(ref: ConfigRef, stored: CompletedRevisionSpec, effective: EffectiveConfig) -> EffectiveSpec | None:
    try:
        config = effective.parse(
            {"metadata": {"name": ref.name, "namespace": ref.namespace}, "spec": stored.config_spec}
        )
    except InvalidConfigError:
        return None
    assert isinstance(config.spec, EffectiveSpec)
    return config.spec
