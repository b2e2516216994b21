"""What a drain does with each pod, and which pods would block it. Pure, on raw objects, and time is an argument."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from typing import Any

from keel.api.v1.maintenance import Drain
from keel.api.v1.selector import LabelSelector, Requirement
from keel.api.validation import duration

Raw = Mapping[str, Any]

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_MIRROR = "kubernetes.io/config.mirror"
_CORDON_TAINT = "node.kubernetes.io/unschedulable"
_KEEL_CONTROLLER = {"app.kubernetes.io/name": "keel", "app.kubernetes.io/component": "controller"}


class Action(Enum):
    """What a drain does with a pod."""

    LEAVE = auto()
    EVICT = auto()
    AWAIT_DELETION = auto()
    AWAIT_END = auto()
    """It must end by itself, and no other pod is evicted until then."""
    REFUSE = auto()
    """Nothing would create it again."""


@dataclass(frozen=True)
class Blocker:
    pod: str
    """As namespace/name."""
    reason: str
    message: str
    lasting: bool
    """Whether it keeps the drain from starting. Any other may pass once the node is cordoned."""


def name_of(raw: Raw) -> str:
    return f"{raw['metadata']['namespace']}/{raw['metadata']['name']}"


def action_for(pod: Raw, settings: Drain, now: datetime, cordoned_at: datetime | None = None) -> Action:
    labels = _labels(pod)
    if _phase(pod) in ("Succeeded", "Failed") or _KEEL_CONTROLLER.items() <= labels.items():
        return Action.LEAVE
    if settings.ignore and settings.ignore.matches(labels):
        return Action.LEAVE
    stays = daemon_key(pod) is not None or (is_newer(pod, cordoned_at) and _tolerates_cordon(pod))
    if pod["metadata"].get("deletionTimestamp"):
        return Action.LEAVE if stays else Action.AWAIT_DELETION
    if _why_awaited(pod, settings, now):
        return Action.AWAIT_END
    if stays:
        return Action.LEAVE
    return Action.EVICT if _controller(pod) or settings.evict_unmanaged else Action.REFUSE


def blockers(
    pods: Iterable[Raw],
    budgets: Sequence[Raw],
    settings: Drain,
    now: datetime | None = None,
    cordoned_at: datetime | None = None,
) -> list[Blocker]:
    """Return what would hold up a drain of these pods, the lasting first. `budgets` are PodDisruptionBudgets."""
    if settings.skip:
        return []
    now = now or datetime.now(UTC)
    found: list[Blocker | None] = []
    for pod in pods:
        name, action = name_of(pod), action_for(pod, settings, now, cordoned_at)
        if action is Action.REFUSE:
            fix = "Delete it, or set maintenance.drain.evictUnmanaged."
            found.append(Blocker(name, "UnmanagedPod", f"Pod {name} has no controller to create it again. {fix}", True))
        elif action is Action.AWAIT_END:
            found.append(Blocker(name, "AwaitedPod", f"Pod {name} {_why_awaited(pod, settings, now)}.", False))
        elif action is Action.EVICT:
            found.append(budget_blocker(pod, budgets))
    return sorted(filter(None, found), key=lambda each: (not each.lasting, each.pod))


def budget_blocker(pod: Raw, budgets: Sequence[Raw]) -> Blocker | None:
    """Return why the API server would refuse the eviction, going by these PodDisruptionBudgets."""
    name, selecting = name_of(pod), [each for each in budgets if _selects(each, pod)]
    if not selecting or _phase(pod) == "Pending":
        return None
    if len(selecting) > 1:
        names = " and ".join(sorted(each["metadata"]["name"] for each in selecting))
        message = f"Pod {name} cannot be evicted, as the PodDisruptionBudgets {names} select it. Let only one do so."
        return Blocker(name, "SeveralBudgets", message, True)
    if not (fault := _why_refused(selecting[0], pod)):
        return None
    message = f"Pod {name} is held by the PodDisruptionBudget {selecting[0]['metadata']['name']}, which {fault}."
    return Blocker(name, "BudgetExhausted", message, False)


def daemon_key(pod: Raw) -> str | None:
    """Return a name that a DaemonSet's or mirror pod shares with its successors on the node. Others have none."""
    if _MIRROR in (pod["metadata"].get("annotations") or {}):
        return f"Pod {name_of(pod)}"
    owner = _controller(pod)
    return f"DaemonSet {pod['metadata']['namespace']}/{owner['name']}" if owner.get("kind") == "DaemonSet" else None


def ready_daemons(pods: Iterable[Raw]) -> list[str]:
    staying = (pod for pod in pods if _is_ready(pod) and not pod["metadata"].get("deletionTimestamp"))
    return sorted({key for pod in staying if (key := daemon_key(pod))})


def awaited_daemons(pods: Sequence[Raw], ready_before: Iterable[str]) -> list[str]:
    """Return those that are not Ready again. One with no pod left was removed meanwhile, and would never be."""
    return sorted({key for key in map(daemon_key, pods) if key}.intersection(ready_before) - set(ready_daemons(pods)))


def is_newer(pod: Raw, time: datetime | None) -> bool:
    created = pod["metadata"].get("creationTimestamp")  # In whole seconds.
    return bool(time and created and datetime.fromisoformat(created) >= time.replace(microsecond=0))


def _why_awaited(pod: Raw, settings: Drain, now: datetime) -> str:
    if settings.wait_for and settings.wait_for.matches(_labels(pod)):
        return "matches maintenance.drain.waitFor, and has not ended"
    value = (pod["metadata"].get("annotations") or {}).get(DO_NOT_DISRUPT, "")
    if value == "true":
        return f"has {DO_NOT_DISRUPT}, and has not ended"
    try:
        protected = duration.parse_positive(value)
    except duration.DurationError:
        return ""  # Karpenter ignores such a value too.
    started = (pod.get("status") or {}).get("startTime")
    age = now - datetime.fromisoformat(started) if started else timedelta(0)
    return f"has {DO_NOT_DISRUPT} for its first {duration.format(protected)}" if age < protected else ""


def _why_refused(budget: Raw, pod: Raw) -> str:
    status = budget.get("status") or {}
    healthy, needed = status.get("currentHealthy", 0), status.get("desiredHealthy", 0)
    always = budget["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    if not _is_ready(pod) and (always or healthy >= needed > 0):
        return ""
    if any(each.get("reason") == "SyncFailed" for each in status.get("conditions") or ()):
        return "Kubernetes cannot evaluate. See why with kubectl describe pdb"
    if status.get("observedGeneration", 0) < budget["metadata"].get("generation", 0):
        return "Kubernetes has not processed yet"
    if status.get("disruptionsAllowed", 0) > 0:
        return ""
    return f"allows no disruption ({healthy} healthy, {needed} needed)"


def _selects(budget: Raw, pod: Raw) -> bool:
    """An empty selector matches every pod of the namespace, and a missing one matches none."""
    raw = (budget.get("spec") or {}).get("selector")
    if raw is None or budget["metadata"]["namespace"] != pod["metadata"]["namespace"]:
        return False
    # Not validated: Keel's limits on a selector's size do not bind a PodDisruptionBudget.
    expressions = [Requirement.model_construct(**each) for each in raw.get("matchExpressions") or ()]
    selector = LabelSelector.model_construct(match_labels=raw.get("matchLabels") or {}, match_expressions=expressions)
    return selector.matches(_labels(pod))


def _tolerates_cordon(pod: Raw) -> bool:
    return any(
        each.get("key", "") in ("", _CORDON_TAINT)
        and each.get("effect", "") in ("", "NoSchedule")
        and (each.get("operator") == "Exists" or not each.get("value"))
        for each in (pod.get("spec") or {}).get("tolerations") or ()
    )


def _controller(pod: Raw) -> Raw:
    return next((each for each in pod["metadata"].get("ownerReferences") or () if each.get("controller")), {})


def _is_ready(pod: Raw) -> bool:
    conditions = (pod.get("status") or {}).get("conditions") or ()
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _labels(pod: Raw) -> Mapping[str, str]:
    return pod["metadata"].get("labels") or {}


def _phase(pod: Raw) -> str:
    return str((pod.get("status") or {}).get("phase", ""))
