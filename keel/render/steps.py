"""Each step of a config, seen as a config with one type, which is what validation and rendering know."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from keel.api.v1 import steps
from keel.api.v1.nodeconfig import NodeConfig
from keel.errors import InputError

_OWN_FIELDS = ("type", "params", "vars", "when", "timeout", "services")
_OWN_FIELD = re.compile(rf"\bspec\.(?=(?:{'|'.join(_OWN_FIELDS)})\b)")


@dataclass(frozen=True)
class Step:
    config: NodeConfig
    name: str = ""
    """Empty for the one step of a config with a type, whose `when` and `services` are the config's."""
    index: int = 0

    @property
    def key(self) -> str:
        return steps.key_of(self.config.ref.key, self.name)

    @property
    def config_name(self) -> str:
        """What its role takes for the config's name. Roles name files after that, and two steps must not share one."""
        whole = self.config.ref.name
        return whole if self.name in ("", whole) else f"{whole}-{self.name}"

    def locate(self, error: InputError) -> InputError:
        """Return the fault as one of the config that the user wrote."""
        if not self.name:
            return error
        message, replaced = _OWN_FIELD.subn(f"spec.steps[{self.index}].", error.message)
        is_own = error.field[1:2] and error.field[1] in _OWN_FIELDS
        field = ("spec", "steps", self.index, *error.field[1:]) if is_own else error.field
        message = message if replaced else error.in_step(self.name).message
        return InputError(reason=error.reason, message=message, field=field, step=self.name)

    def locate_all(self, errors: Iterable[InputError]) -> list[InputError]:
        return list(map(self.locate, errors))


def of(config: NodeConfig) -> list[Step]:
    def alone(**fields: object) -> NodeConfig:
        return config.model_copy(update={"spec": config.spec.model_copy(update={"steps": [], **fields})})

    if not config.spec.steps:
        return [Step(alone(when=None, services=[]))]
    return [
        Step(alone(**{name: getattr(each, name) for name in _OWN_FIELDS}), each.name, index)
        for index, each in enumerate(config.spec.steps)
    ]
