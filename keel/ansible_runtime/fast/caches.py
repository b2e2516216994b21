"""Keep what Ansible works out again for each task and each run. The server fills these from its own files alone."""

import functools
import io
import os
import pickle
from collections.abc import Callable
from typing import Any

from ansible import playbook
from ansible._internal._templating import _jinja_bits
from ansible.cli import playbook as cli
from ansible.cli.arguments import option_helpers
from ansible.plugins import loader
from ansible.utils import display

from keel import resources

_OWN = ("ansible.builtin.", "ansible.legacy.", "keel.host.")
_PLAYBOOK = str(resources.PLAYBOOKS / "ensure_built_in.yml")

_plugins: dict[object, Any] = {}
_templates: dict[object, Any] = {}
_plays: dict[object, bytes] = {}


def install() -> None:
    _keep_plugins()
    _keep_templates()
    _keep_built_in_plays()
    _keep_the_parser()
    for name in ("debug", "v", "vv", "vvv", "vvvv", "vvvvv", "vvvvvv"):  # Keel never asks for these messages.
        setattr(display.Display(), name, lambda *_, **__: None)


def _keep_plugins() -> None:
    """Relies on PluginLoader._clear_caches, which Ansible calls when a role brings a directory of plugins."""
    kind = loader.PluginLoader
    clear = kind._clear_caches

    def clear_these_too(self: Any) -> None:
        _plugins.clear()
        _templates.clear()  # Their code depends on the filters.
        clear(self)

    def is_own(found: Any) -> bool:
        names = (*found.redirect_list, *(each for each in found.load_attempts if not os.path.isabs(each)))
        quiet = not (found.deprecated or found.raw_error_list)
        return quiet and all("." not in name or name.startswith(_OWN) for name in names)

    find, find_all = kind.find_plugin_with_context, kind.all
    listed = _remembering(lambda self, **named: list(find_all(self, **named)), lambda _: True)
    kind._clear_caches = clear_these_too
    kind.find_plugin_with_context = _remembering(find, is_own)
    kind.all = lambda self, *arguments, **named: (
        iter(listed(self, **named))
        if named in ({"class_only": True}, {"path_only": True}) and not arguments
        else find_all(self, *arguments, **named)
    )
    kind._load_config_defs = functools.cache(kind._load_config_defs)  # It parses the docs of a plugin with no options.


def _remembering(method: Callable[..., Any], is_kept: Callable[[Any], bool]) -> Callable[..., Any]:
    def remembering(self: Any, *arguments: Any, **named: Any) -> Any:
        key = (method, self, repr((arguments, named)))
        if key in _plugins:
            return _plugins[key]
        if is_kept(found := method(self, *arguments, **named)):
            _plugins[key] = found
        return found

    return remembering


def _keep_templates() -> None:
    """Relies on a template's code depending only on its text, the filters, and _TemplateCompileContext."""
    compile_anew = _jinja_bits.AnsibleEnvironment.compile

    def compile_once(self: Any, source: Any, *arguments: Any, **named: Any) -> Any:
        if arguments or named or self.overlayed or not isinstance(source, str):
            return compile_anew(self, source, *arguments, **named)
        how = _jinja_bits._TemplateCompileContext.current(optional=True)
        if (key := (source, how and how.escape_backslashes)) not in _templates:
            _templates[key] = compile_anew(self, source)
        return _templates[key]

    _jinja_bits.AnsibleEnvironment.compile = compile_once


def _keep_built_in_plays() -> None:
    """Relies on a loaded playbook being picklable, and holding a run's variables only through its two helpers."""
    load = playbook.Playbook.load

    def load_once(file_name: str, variable_manager: Any = None, loader: Any = None) -> Any:
        given, helpers = variable_manager.extra_vars, (variable_manager, loader)
        role, tasks = str(given.get("keel_role")), str(given.get("keel_tasks"))
        if file_name != _PLAYBOOK:
            return load(file_name, *helpers)
        if (role, tasks) not in _plays:
            _plays[role, tasks] = _pickled_without(load(file_name, *helpers), helpers)
        return _Unpickler(_plays[role, tasks], helpers).load()

    playbook.Playbook.load = staticmethod(load_once)


def _pickled_without(value: object, helpers: tuple[object, ...]) -> bytes:
    positions = {id(each): position for position, each in enumerate(helpers)}

    class Pickler(pickle.Pickler):
        def persistent_id(self, each: object) -> int | None:
            return positions.get(id(each))

    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, helpers: tuple[object, ...]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._helpers = helpers

    def persistent_load(self, position: int) -> object:
        return self._helpers[position]


def _keep_the_parser() -> None:
    """Relies on init_parser setting nothing but `parser`."""
    option_helpers.version = functools.cache(option_helpers.version)
    model = cli.PlaybookCLI(["ansible-playbook"])
    model.init_parser()
    cli.PlaybookCLI.init_parser = lambda self: setattr(self, "parser", model.parser)
