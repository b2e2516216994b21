"""Runs the undo module."""

from ..plugin_utils.exact import ExactAction


class ActionModule(ExactAction):
    module = "keel.host.undo"
