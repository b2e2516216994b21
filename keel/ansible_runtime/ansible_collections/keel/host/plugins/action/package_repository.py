"""Runs the package_repository module."""

from ..plugin_utils.exact import ExactAction


class ActionModule(ExactAction):
    module = "keel.host.package_repository"
    exact = ("url", "key", "redirect")
