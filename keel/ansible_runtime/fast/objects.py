"""Copy and validate tasks, blocks and plays with Ansible's results, without visiting each of some 40 keywords.

Relies on a keyword's value being kept as `_NAME`, and on FieldAttributeBase.post_validate_attribute leaving most
keywords alone unless the object is a task that runs.
"""

import copy
import functools
import os
from typing import Any

from ansible.errors import AnsibleError
from ansible.module_utils._internal import _deprecator
from ansible.parsing import dataloader
from ansible.playbook import base
from ansible.playbook.role_include import IncludeRole
from ansible.utils.sentinel import Sentinel

_NOT_KEYWORDS = ("_loader", "_variable_manager", "_origin", "_validated", "_finalized", "_uuid", "_ds")


def install() -> None:
    kind = base.FieldAttributeBase
    validate_all = kind.post_validate

    def post_validate(self: Any, templar: Any) -> None:
        if self._post_validate_object and not (isinstance(self, IncludeRole) and self.statically_loaded):
            validate_all(self, templar)
            return
        for name in _always_validated(self.__class__):
            if (value := self.post_validate_attribute(name, templar=templar)) is not Sentinel:
                setattr(self, name, value)
        self._finalized = True

    kind.copy, kind.post_validate = _copy, post_validate
    _deprecator._path_as_plugininfo = functools.cache(_deprecator._path_as_plugininfo)
    _copy_only_cached_files()


def _copy(self: Any) -> Any:
    try:
        new = type(self)()
    except RecursionError as error:
        message = "Exceeded maximum object depth. This may have been caused by excessive role recursion."  # Ansible's.
        raise AnsibleError(message) from error
    own, unset = vars(self), _unset(self.__class__)
    vars(new).update(unset)
    vars(new).update({name: copy.copy(own[name]) for name in unset.keys() & own.keys() if own[name] is not Sentinel})
    vars(new).update({name: own[name] for name in _NOT_KEYWORDS if name in own})
    return new


@functools.cache
def _unset(kind: Any) -> dict[str, object]:
    return {f"_{name}": Sentinel for name in kind.fattributes}


@functools.cache
def _always_validated(kind: Any) -> list[str]:
    return [
        name for name, each in kind.fattributes.items() if each.always_post_validate or each.static or each.required
    ]


def _copy_only_cached_files() -> None:
    """Relies on `unsafe` meaning only that the caller gets no deep copy. The run's variables are read once."""
    load = dataloader.DataLoader.load_from_file

    def load_from_file(self: Any, file_name: str, *arguments: Any, **named: Any) -> Any:
        if not arguments and (named.get("cache") == "none" or file_name == f"{os.environ['HOME']}/variables.json"):
            named |= {"cache": "none", "unsafe": True}
        return load(self, file_name, *arguments, **named)

    dataloader.DataLoader.load_from_file = load_from_file
