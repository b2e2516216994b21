from tests.engine import support


def test_check_mode_names_the_tasks_that_it_left_out_and_no_others(shell_root, role, each_mode):
    command = {"ansible.builtin.command": "touch /touched"}
    tasks = {
        "command": command,
        "raw": {"ansible.builtin.raw": "touch /touched"},
        "one item": command | {"loop": [False, True], "when": "item"},
        "hidden": command | {"no_log": True},
        "guarded": command | {"when": "not ansible_check_mode"},
        "not for this host": command | {"when": "false"},
        "no item": command | {"loop": [False], "when": "item"},
        "empty loop": command | {"loop": []},
        "done already": {"ansible.builtin.command": {"cmd": "touch /touched", "creates": "/bin"}},
        "quiet": {"ansible.builtin.debug": {"msg": "a", "verbosity": 3}},
    }

    result = support.ensure(shell_root, role(*({"name": name} | task for name, task in tasks.items())), check=True)

    support.assert_succeeded(result, changed=False)
    assert result.unchecked == ("command", "raw", "one item", "hidden", "guarded")
    assert not (shell_root / "touched").exists()
