"""Reading a role's YAML files, and saying what is wrong with them."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from keel import errors
from keel.errors import KeelError
from keel.parsing import yaml_reader

_SUFFIXES = (".yml", ".yaml", ".json", "")  # In the order that Ansible tries them.
Model = TypeVar("Model", bound=pydantic.BaseModel)


class InvalidRoleError(KeelError):
    """A role cannot serve as a type."""

    def __init__(self, path: Path | str, fault: str) -> None:
        super().__init__(reason="InvalidRole", message=f"{path}: {fault}")


def find(directory: Path, stem: str) -> Path | None:
    """Return the file that Ansible would read for this name."""
    candidates = (directory / f"{stem}{suffix}" for suffix in _SUFFIXES)
    return next((path for path in candidates if os.path.isfile(path)), None)


def read(path: Path | None) -> dict[Any, Any]:
    """Return the mapping in a file. No file, or an empty one, is an empty mapping."""
    if path is None:
        return {}
    if os.path.exists(path) and not os.path.isfile(path):  # A FIFO would wait for a writer.
        raise InvalidRoleError(path, "is not a regular file. Remove it.")
    try:
        content = yaml_reader.load(path.read_bytes(), yaml_reader.Ansible)
    except OSError as error:
        raise InvalidRoleError(path, f"cannot be read: {error.strerror}. Check its permissions.") from error
    except yaml_reader.YAMLError as error:
        with contextlib.suppress(OSError, ValueError, RecursionError):  # libyaml refuses some JSON that Ansible reads.
            if error.reason == "InvalidYAML" and isinstance(content := json.loads(path.read_bytes()), dict):
                return content
        raise InvalidRoleError(f"{path}:{error.line}" if error.line else path, error.message) from error
    if content is not None and not isinstance(content, dict):
        raise InvalidRoleError(path, "is not a mapping. Write it as key: value lines.")
    return content or {}


def read_defaults(role: Path) -> dict[str, Any]:
    """Return the variables of defaults/main.yml, or of the files under defaults/main/."""
    return {str(name): value for path in main_files(role / "defaults") for name, value in read(path).items()}


def main_files(directory: Path) -> list[Path]:
    single = find(directory, "main")
    return [single] if single else list(under(directory / "main"))


def under(directory: Path) -> Iterator[Path]:
    if not directory.is_dir():
        return
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or path.name.endswith("~"):
            continue
        if path.is_dir():
            yield from under(path)
        elif path.suffix in _SUFFIXES:
            yield path


def parse(model: type[Model], raw: object, path: Path, *, under: tuple[str, ...] = ()) -> Model:
    """Return `raw`, which is at `under` in the file, as a model."""
    try:
        return model.model_validate(raw)
    except pydantic.ValidationError as error:
        # A misspelled key is also a missing one, and the misspelling is what the author needs to hear of.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key = ".".join(str(part) for part in (*under, *first["loc"]))
        if first["type"] == "extra_forbidden":
            match = errors.nearest(str(first["loc"][-1]), _keys_of(model))
            advice = f'Did you mean "{match}"?' if match else "Remove it."
            raise InvalidRoleError(path, f"{key} is not a known key. {advice}") from error
        fault = "Input should be a mapping" if first["type"] == "model_type" else first["msg"]
        raise InvalidRoleError(path, f"{key}: {fault.removeprefix('Value error, ')}.") from error


def _keys_of(model: type[pydantic.BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    return {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", {})}
