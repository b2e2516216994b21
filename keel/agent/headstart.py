"""Lets Ansible load while a new node's agent still reads and renders its first configs."""

from collections.abc import Callable, Iterable
from pathlib import Path

from keel.agent.inputs.configs import Configs
from keel.agent.inputs.node import NodeView
from keel.state import directory as state_directory


class HeadStart:
    """Calls `start_engine` at most once, and only on a node where no config has run."""

    def __init__(self, state_dir: Path, configs: Configs, start_engine: Callable[[], None]) -> None:
        self._configs = configs
        self._start_engine = start_engine
        self._waits = state_directory.is_new(state_dir)

    def consider(self, keys: Iterable[str], view: NodeView) -> None:
        if self._waits and not view.paused and (view.unconfigured or self._any_selects(keys, view)):
            self._waits = False
            self._start_engine()

    def _any_selects(self, keys: Iterable[str], view: NodeView) -> bool:
        selectors = (each.selector for key in keys if (each := self._configs.get(key)))
        return any(each is None or each.matches(view.facts.node.labels) for each in selectors)
