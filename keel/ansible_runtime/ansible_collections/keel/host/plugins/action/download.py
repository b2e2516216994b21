"""Runs the download module."""

from ..plugin_utils.exact import ExactAction


class ActionModule(ExactAction):
    module = "keel.host.download"
    exact = ("url", "archive_member", "redirect")
