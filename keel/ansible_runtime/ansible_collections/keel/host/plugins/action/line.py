"""Runs the line module."""

from ..plugin_utils.exact import ExactAction


class ActionModule(ExactAction):
    module = "keel.host.line"
    exact = ("line", "match", "before", "validate")
