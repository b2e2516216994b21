"""Keep a repository in the host's package manager, or out of it."""

from ansible.module_utils.basic import AnsibleModule

from keel.api.access import Access
from keel.builtin import package_repository
from keel.builtin.package_repository import sources
from keel.builtin.shared import steps, task

DOCUMENTATION = """
module: package_repository
short_description: Add a repository to apt, dnf, yum, zypper, apk or pacman
description: A change that cannot be refreshed is taken back. Signature checks are never switched off.
options:
  name: {description: What the files are named after., type: str, required: true}
  url: {description: The base URL., type: str, required: true}
  key: {description: The armored public key., type: str}
  suite: {description: The suite for apt., type: str, default: ""}
  components: {description: The components for apt., type: list, elements: str, default: []}
  state: {description: Whether the host uses it., type: str, choices: [present, absent], default: present}
  sensitive: {description: Whether only root may read the URL., type: bool, default: false}
  redirect: {description: "How to reach a mirror, as Keel gives it in keel_redirect.", type: str}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "str", "required": True},
            "url": {"type": "str", "required": True, "no_log": True},
            "key": {"type": "str", "no_log": True},
            "suite": {"type": "str", "default": ""},
            "components": {"type": "list", "elements": "str", "default": []},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "redirect": {"type": "str", "no_log": True},
            "sensitive": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    params = module.params
    components = tuple(word for item in params["components"] for word in item.split(" ") if word)
    url, key = task.exact_text(module, "url"), task.exact_text(module, "key")
    access = Access.decode(task.exact_text(module, "redirect"))
    wanted = sources.Repository(params["name"], url, access.signing_key or key, params["suite"], components, access)
    steps.run(
        module, lambda done: package_repository.ensure(done, wanted, params["state"], sensitive=params["sensitive"])
    )


if __name__ == "__main__":
    main()
