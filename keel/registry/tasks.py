"""A role's tasks as they are written, each with its line. Nothing is evaluated."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from keel.parsing import yaml_reader

_HOLDS_TASKS = ("block", "rescue", "always")
_NAMES_THE_ACTION = ("action", "local_action")
_KEYWORDS = frozenset(
    """any_errors_fatal args async become become_exe become_flags become_method become_user changed_when check_mode
    collections connection debugger delay delegate_facts delegate_to diff environment failed_when ignore_errors
    ignore_unreachable listen loop loop_control module_defaults name no_log notify poll port register remote_user
    retries run_once tags throttle timeout until vars when""".split()  # noqa: SIM905
)
_JINJA = r"\{\{.*?\}\}|\{%.*?%\}"
_INLINE_ARGUMENT = re.compile(rf"""(?s){_JINJA}|([\w-]+)=("[^"]*"|'[^']*'|(?:{_JINJA}|\S)*)""")


@dataclass(frozen=True)
class Task:
    """A task, or a block, which has no action. Every scalar is text."""

    line: int
    action: str
    arguments: Mapping[str, Any]
    keywords: Mapping[str, Any]

    @property
    def included_role(self) -> str | None:
        if self.action.rpartition(".")[2] not in ("include_role", "import_role"):
            return None
        return str(self.arguments.get("name") or self.arguments.get("role") or "{{")


def files_of(role: Path) -> list[Path]:
    found = (path for name in ("tasks", "handlers") for path in (role / name).rglob("*"))
    return sorted(path for path in found if path.suffix in (".yml", ".yaml") and path.is_file())


def parse(text: str | bytes) -> Iterator[Task]:
    """Yield the tasks of one file, those in blocks too. Raises YAMLError."""
    yield from _tasks(yaml_reader.compose(text, yaml_reader.Text, yaml_reader.Budget(max_aliased_values=1e6)))


def dependencies(meta: object) -> Iterator[str]:
    listed = meta.get("dependencies") if isinstance(meta, dict) else None
    for each in listed if isinstance(listed, list) else ():
        name = (each.get("role") or each.get("name") or each.get("src")) if isinstance(each, dict) else each
        yield str(name).partition(",")[0]


def _tasks(node: yaml.Node | None) -> Iterator[Task]:
    for each in node.value if isinstance(node, yaml.SequenceNode) else ():
        if isinstance(each, yaml.MappingNode):
            parts = _parts(each)
            yield _task(each.start_mark.line + 1, {k: _value(v) for k, v in parts.items() if k not in _HOLDS_TASKS})
            for key in _HOLDS_TASKS:
                yield from _tasks(parts.get(key))


def _task(line: int, written: dict[str, Any]) -> Task:
    keywords = {key: value for key, value in written.items() if key in _KEYWORDS or key.startswith("with_")}
    action, given = next(((key, value) for key, value in written.items() if key not in keywords), ("", ""))
    if action in _NAMES_THE_ACTION and isinstance(given, dict):
        given = dict(given)
        action = str(given.pop("module", ""))
    elif action in _NAMES_THE_ACTION:
        action, _, given = str(given).strip().partition(" ")
    if not isinstance(given, dict):
        given = {name: value.strip("'\"") for name, value in _INLINE_ARGUMENT.findall(str(given)) if name}
    return Task(line, action, (more if isinstance(more := keywords.get("args"), dict) else {}) | given, keywords)


def _parts(node: yaml.MappingNode) -> dict[str, yaml.Node]:
    parts = {str(key.value): value for key, value in node.value}
    merged = parts.pop("<<", None)
    for each in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
        parts = (_parts(each) if isinstance(each, yaml.MappingNode) else {}) | parts
    return parts


def _value(node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return {key: _value(each) for key, each in _parts(node).items()}
    return list(map(_value, node.value)) if isinstance(node, yaml.SequenceNode) else node.value
