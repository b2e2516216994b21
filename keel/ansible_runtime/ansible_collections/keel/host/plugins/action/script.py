"""Runs the script module."""

from ..plugin_utils.exact import ExactAction


class ActionModule(ExactAction):
    module = "keel.host.script"
    exact = ("check", "apply", "revert")
