"""spec.disruption: the least that a type needs, and what a reboot rules out."""

from collections.abc import Collection, Iterator, Mapping

from keel.api.v1 import maintenance
from keel.api.v1.nodeconfig import NodeConfig
from keel.errors import InputError
from keel.registry.types import ConfigType
from keel.render import healthcheck


def too_low(
    config: NodeConfig, config_type: ConfigType, texts: Mapping[str, str], unknown: Collection[str]
) -> list[InputError]:
    """Return a fault that names the highest level which the type needs and the config lacks.

    Only Ansible will know the values of the `unknown` params, so they count as matching.
    """
    level = config.spec.disruption
    unmet = [
        need
        for need in config_type.disruption_needs
        if not maintenance.is_at_least(level, need.level)
        and all(name in unknown or (name in texts and each.fullmatch(texts[name])) for name, each in need.when.items())
    ]
    if not unmet:
        return []
    need = max(unmet, key=lambda each: maintenance.LEVELS.index(each.level))
    fault = f"spec.disruption is {level or 'not set'}, and the type {config_type.name} needs at least {need.level}."
    message = f"{fault} {need.message} Set disruption: {need.level}."
    return [InputError(reason="DisruptionTooLow", message=message, field=("spec", "disruption"))]


def problems(config: NodeConfig) -> Iterator[InputError]:
    if config.spec.may_reboot and healthcheck.demands_rollback(config):
        message = (
            f"spec.onFailureStrategy asks for a rollback, which cannot go with disruption: {config.spec.disruption}, "
            "as the reboot would undo the change. Use retry, or disruption: Drain."
        )
        yield InputError(reason="CannotRollBack", message=message, field=("spec", "onFailureStrategy"))
