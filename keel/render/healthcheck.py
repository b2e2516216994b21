"""spec.healthCheck and spec.onFailureStrategy: what can be wrong with them, and the check as a node renders it."""

import contextlib
import re
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from keel import errors
from keel.api.v1 import nodeconfig
from keel.api.v1.nodeconfig import NodeConfig
from keel.api.v1.policies import HealthCheck
from keel.api.validation import wording
from keel.errors import FieldPath, InputError
from keel.registry.types import ConfigType
from keel.render import templates

_STRATEGY: FieldPath = ("spec", "onFailureStrategy")
_COMMAND: FieldPath = ("spec", "healthCheck", "command")
_URL: FieldPath = ("spec", "healthCheck", "httpGet", "url")


@dataclass(frozen=True)
class Probe:
    """A rendered health check."""

    text: str = field(repr=False)
    is_url: bool
    timeout: timedelta


def problems(config: NodeConfig) -> Iterator[InputError]:
    strategy = config.spec.on_failure_strategy
    if strategy not in nodeconfig.STRATEGIES and config.spec.cluster_defaults.strategy is None:
        message = f"spec.onFailureStrategy is {wording.quote(strategy)}, which is no strategy."
        advice = f"{errors.suggestion(strategy, nodeconfig.STRATEGIES)} Or define it in a KeelConfig."
        yield InputError(reason="UnknownStrategy", message=f"{message} {advice}", field=_STRATEGY)
    if config.spec.health_check:
        text, path = template_of(config.spec.health_check)
        try:
            templates.check(text, path)
            if (literal := templates.literal(text)) is not None:
                check_rendered(literal, path)
        except InputError as error:
            yield error


def demands_rollback(config: NodeConfig) -> bool:
    """Tell whether the config itself asks for a rollback. A cluster's default is only for those that can follow it."""
    return config.spec.rolls_back and not config.spec.cluster_defaults.strategy_is_default


def cannot_roll_back(config_type: ConfigType, why: str) -> InputError:
    fault = f"spec.onFailureStrategy asks for a rollback, which the type {config_type.name} cannot do here."
    return InputError(reason="CannotRollBack", message=f"{fault} {why} Use retry.", field=_STRATEGY)


def template_of(check: HealthCheck) -> tuple[str, FieldPath]:
    return (check.http_get.url, _URL) if check.http_get else (check.command or "", _COMMAND)


def check_rendered(text: str, path: FieldPath) -> str:
    """Return the text if it is a usable command or URL. An error does not quote it, as a URL may hold a password."""
    if path == _URL and not _is_url(text := text.strip()):
        fault = "is not an http or https URL. Percent-encode spaces and other special characters."
    elif not text.strip() or "\0" in text:
        fault = "is empty, or holds a NUL character. Give a command that exits with 0 on a healthy host."
    else:
        return text
    raise InputError(reason="InvalidHealthCheck", message=f"{wording.dotted(path)} {fault}", field=path)


def _is_url(text: str) -> bool:
    with contextlib.suppress(ValueError):
        url = urllib.parse.urlsplit(text)
        return bool(re.fullmatch(r"https?://[!-~]+", text) and url.hostname and url.port != 0)
    return False
