"""Tests that run inside the virtual machine's host, and call the kernel types' code directly."""

import functools
import importlib
import subprocess
import traceback
from pathlib import Path

from keel.host import inside
from tests.builtin import kernel_support

ROOT = Path("/")
HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage/enabled"
OK, CHANGED = (None, False), (None, True)
set_sysctl = functools.partial(kernel_support.set_sysctl, ROOT)
set_sysfs = functools.partial(kernel_support.set_sysfs, ROOT)
set_module = functools.partial(kernel_support.set_module, ROOT)
persisted = functools.partial(kernel_support.persisted, ROOT)


def in_the_guest(body):
    """Make a test of a function that has to run there."""

    def test(vm):
        vm.call(_enter_and_call, body.__module__, body.__name__)

    test.body = body
    return test


def call(vm, function):
    """Run a module-level function there."""
    return vm.call(_enter_and_call, function.__module__, function.__name__)


def _enter_and_call(module, name):
    found = getattr(importlib.import_module(module), name)
    inside.move_into(Path("/host"))
    try:
        return getattr(found, "body", found)()
    except AssertionError as error:  # pytest has not rewritten these assertions.
        frames = traceback.walk_tb(error.__traceback__.tb_next)
        error.add_note(
            "\n".join(f"{key} = {_show(value)}" for each, _ in frames for key, value in each.f_locals.items())
        )
        raise


def _show(value):
    return repr((value.result, value.message, value.warnings) if hasattr(value, "result") else value)[:600]


def expect(change, result, saying=""):
    assert change.result == result
    assert saying in " ".join([change.message, *change.warnings])
    return change


def sh(script, check=True):
    done = subprocess.run(["/bin/sh", "-ec", script], capture_output=True, text=True, check=False)
    assert not (check and done.returncode)
    return done.stdout.strip()


def read(path):
    return Path(path).read_text().strip()


def sysctl(key):
    return read(f"/proc/sys/{key.replace('.', '/')}")


def loaded():
    return {line.split()[0] for line in read("/proc/modules").splitlines()}
