"""Reading a role's YAML files, and saying what is wrong with them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from keel import errors, resources
from keel.errors import KeelError

_SUFFIXES = (".yml", ".yaml", ".json", "")  # In the order that Ansible tries them.
Model = TypeVar("Model", bound=pydantic.BaseModel)


class InvalidRoleError(KeelError):
    """A role cannot serve as a type."""

    def __init__(self, path: Path | str, fault: str) -> None:
        super().__init__(reason="InvalidRole", message=f"{path}: {fault}")


def _construct_integer(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> int | str:
    # A default such as 0644 is a mode. Were its type int, a user's "0600" would become six hundred.
    is_octal = len(node.value) > 1 and node.value.startswith("0") and node.value.isdigit()
    return str(node.value) if is_octal else loader.construct_yaml_int(node)


def _construct_untagged(loader: yaml.SafeLoader, node: yaml.Node) -> object:
    if isinstance(node, yaml.SequenceNode):
        return loader.construct_sequence(node, deep=True)
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    return node.value


def _role_loader(base: type) -> type[yaml.SafeLoader]:
    """Return a loader that reads Ansible's YAML, as far as is needed to know each value's type."""
    loader: type[yaml.SafeLoader] = type(f"_Role{base.__name__}", (base,), {})
    loader.add_constructor("tag:yaml.org,2002:int", _construct_integer)
    for tag in ("!unsafe", "!vault", "!vault-encrypted", "tag:yaml.org,2002:timestamp", "tag:yaml.org,2002:value"):
        loader.add_constructor(tag, _construct_untagged)
    return loader


_LOADER = _role_loader(yaml.SafeLoader)
# libyaml is much faster, but deep nesting overflows its stack. So it reads only Keel's own roles.
_BUILT_IN_LOADER = _role_loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def find(directory: Path, stem: str) -> Path | None:
    """Return the file that Ansible would read for this name."""
    candidates = (directory / f"{stem}{suffix}" for suffix in _SUFFIXES)
    return next((path for path in candidates if os.path.isfile(path)), None)


def read(path: Path | None) -> dict[Any, Any]:
    """Return the mapping in a file. No file, or an empty one, is an empty mapping."""
    if path is None:
        return {}
    try:
        content = yaml.load(path.read_bytes(), _BUILT_IN_LOADER if path.is_relative_to(resources.ROLES) else _LOADER)
    except OSError as error:
        raise InvalidRoleError(path, f"cannot be read: {error.strerror}. Check its permissions.") from error
    except yaml.MarkedYAMLError as error:
        place = f"{path}:{error.problem_mark.line + 1}" if error.problem_mark else path
        raise InvalidRoleError(place, f"is not valid YAML: {error.problem}. Correct it.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InvalidRoleError(path, f"is not valid YAML: {' '.join(str(error).split())}. Correct it.") from error
    if content is not None and not isinstance(content, dict):
        raise InvalidRoleError(path, "is not a mapping. Write it as key: value lines.")
    return content or {}


def read_defaults(role: Path) -> dict[str, Any]:
    """Return the variables of defaults/main.yml, or of the files under defaults/main/."""
    single = find(role / "defaults", "main")
    paths = [single] if single else _files_under(role / "defaults" / "main")
    return {str(name): value for path in paths for name, value in read(path).items()}


def _files_under(directory: Path) -> Iterator[Path]:
    if not directory.is_dir():
        return
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or path.name.endswith("~"):
            continue
        if path.is_dir():
            yield from _files_under(path)
        elif path.suffix in _SUFFIXES:
            yield path


def parse(model: type[Model], raw: object, path: Path, *, under: tuple[str, ...] = ()) -> Model:
    """Return `raw`, which is at `under` in the file, as a model."""
    try:
        return model.model_validate(raw)
    except pydantic.ValidationError as error:
        # A misspelled key is also a missing one, and the misspelling is what the author needs to hear of.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        place = ".".join(str(part) for part in (*under, *first["loc"]))
        if first["type"] == "extra_forbidden":
            match = errors.nearest(str(first["loc"][-1]), _keys_of(model))
            advice = f'Did you mean "{match}"?' if match else "Remove it."
            raise InvalidRoleError(path, f"{place} is not a known key. {advice}") from error
        fault = "Input should be a mapping" if first["type"] == "model_type" else first["msg"]
        raise InvalidRoleError(path, f"{place}: {fault.removeprefix('Value error, ')}.") from error


def _keys_of(model: type[pydantic.BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    return {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", {})}
