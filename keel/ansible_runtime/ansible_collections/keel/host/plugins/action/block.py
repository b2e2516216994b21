"""Runs the block module."""

from ..plugin_utils.exact import ExactAction


class ActionModule(ExactAction):
    module = "keel.host.block"
    exact = ("content", "marker", "before", "validate")
