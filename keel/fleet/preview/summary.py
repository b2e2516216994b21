"""The nodes' answers to a plan, with equal ones put together. Pure."""

import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keel.api.progress import NodeInfo
from keel.api.v1.nodeplan import Prediction, State
from keel.fleet.preview.change import Part
from keel.fleet.preview.subjects import PlannedConfig

STATES: tuple[State, ...] = typing.get_args(State)
# A node that waits will run the config later, and has not checked it.
_MAY_CHANGE = ("changed", "unknown", "waiting")


@dataclass(frozen=True)
class Group:
    prediction: Prediction
    nodes: list[str]

    def to_json(self) -> dict[str, object]:
        said = self.prediction.model_dump(mode="json", exclude={"config", "role_digest", "role_files_digest"})
        role = {"roleDigest": self.prediction.role_digest} if self.prediction.role_digest else {}
        return {**said, **role, "nodes": self.nodes}


@dataclass(frozen=True)
class Forecast:
    """What one config would do to the fleet."""

    key: str
    origin: str
    """new, existing, or affected for one that is not in the files."""
    matched: int
    groups: list[Group]

    def count(self, *states: str) -> int:
        return sum(len(each.nodes) for each in self.groups if each.prediction.state in states)

    @property
    def may_change(self) -> bool:
        return self.count(*_MAY_CHANGE) > 0

    def to_json(self) -> dict[str, object]:
        namespace, _, name = self.key.partition("/")
        return {
            "name": name,
            "namespace": namespace,
            "origin": self.origin,
            "matched": self.matched,
            "summary": {state: self.count(state) for state in STATES},
            "groups": [each.to_json() for each in self.groups],
        }


def awaited(parts: Sequence[Part], nodes: Sequence[NodeInfo]) -> set[tuple[str, str]]:
    """Return which nodes have to answer in which namespace."""
    return {
        (part.namespace, node.name)
        for part in parts
        for node in nodes
        if any(each.concerns(node.labels) for each in part.subjects)
    }


def forecasts(
    parts: Sequence[Part], nodes: Sequence[NodeInfo], answers: Mapping[tuple[str, str], Sequence[Prediction]]
) -> list[Forecast]:
    heard: dict[str, dict[str, Prediction]] = {}
    missing_keys = {key: failure for part in parts for key, failure in part.missing_keys.items()}
    for (_, name), predictions in answers.items():
        for each in predictions:
            failure = missing_keys.get(each.config) if each.reason == "SecretWithheld" else None
            heard.setdefault(each.config, {})[name] = failure or each
    found = []
    for subject in (each for part in parts for each in part.subjects):
        key = subject.config.ref.key
        silent = {node.name: _silence(key, node) for node in nodes if subject.concerns(node.labels)}
        said = {name: one for name, one in heard.pop(key, {}).items() if name in silent or one.reason != "NotSelected"}
        matched = sum(_matches(subject, node, said.get(node.name)) for node in nodes)
        origin = "affected" if not subject.in_files else "new" if subject.is_new else "existing"
        found.append(Forecast(key, origin, matched, _grouped(silent | said)))
    return found + [Forecast(key, "affected", len(each), _grouped(each)) for key, each in sorted(heard.items())]


def _matches(subject: PlannedConfig, node: NodeInfo, said: Prediction | None) -> bool:
    selector = subject.selectors[0]
    return (selector is None or selector.matches(node.labels)) and not (said and said.reason == "WhenFalse")


def _silence(key: str, node: NodeInfo) -> Prediction:
    if node.not_ready_since:
        return Prediction(config=key, state="unknown", reason="NodeNotReady", message="No answer came from the Node.")
    message = "No answer came in time. Raise --timeout, or look for the cause with: keel doctor"
    return Prediction(config=key, state="unknown", reason="NoAnswer", message=message)


def _grouped(by_node: Mapping[str, Prediction]) -> list[Group]:
    """Group the nodes with equal predictions: the gravest first, and among those the largest."""
    groups: dict[Prediction, list[str]] = {}
    for name in sorted(by_node):
        groups.setdefault(by_node[name], []).append(name)
    ordered = sorted(groups.items(), key=lambda item: (STATES.index(item[0].state), -len(item[1])))
    return [Group(prediction, names) for prediction, names in ordered]
