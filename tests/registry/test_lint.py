import pytest
from click.testing import CliRunner

from keel.cli.commands import validate
from keel.registry import catalog, lint
from tests.registry import roles


def findings(directory, files, **level):
    registry = roles.registry_with(directory, files)
    return [
        each.message.removeprefix(f"{directory}/") for each in lint.warnings(registry.get("demo"), registry, **level)
    ]


@pytest.mark.parametrize(
    ("task", "fault"),
    [
        ("ansible.builtin.reboot:", "Keel cannot run reboot"),
        ("action: reboot msg=now", "Keel cannot run reboot"),
        ("{command: x, async: 5, poll: 0}", "with poll: 0"),
        ("{command: x, delegate_to: db1}", "cannot reach db1"),
        ("{block: [], delegate_to: db1}", "cannot reach db1"),
        ("{command: x, become_user: a, become_method: pbrun}", "become_method: pbrun"),
        ("acme.gone.thing: {}", "the collection acme.gone is not installed here. Name acme.gone in"),
        ("debug: {msg: '{{ 1 | acme.gone.thing }}'}", "the collection acme.gone is not"),
        ("{thing: {}, collections: [acme.gone]}", "the collection acme.gone is not"),
        ("include_role: name=acme.gone.thing", "the collection acme.gone is not"),
        ("import_role: {name: nobody}", "the role nobody is not found"),
        ("ansible.posix.nothing: {}", "there is no module or keyword ansible.posix.nothing"),
        ("ansible.builtin.cpoy: {}", "there is no module or keyword ansible.builtin.cpoy"),
        ("cpoy: {}", "there is no module or keyword cpoy"),
        ("{debug: {}, when: [a, b | acme.gone.thing]}", "the collection acme.gone is not"),
        ("{debug: {}, with_acme.gone.thing: a}", "the collection acme.gone is not"),
        ("apt_repository: repo='ppa:{{ owner }}/stable'", "does not take ppa: names"),
        ("ansible.builtin.dnf: {name: a, download_only: yes, installroot: /mnt}", "take download_only, installroot."),
        ("{yum: name=a, args: {download_dir: /a}}", "does not take download_dir."),
        ("package: {name: a, download_only: true}", "does not take download_only."),
        ("apt: name=a enablerepo=b", "does not take enablerepo."),
        ("dnf: {name: a, state: fixed}", "has no state fixed."),
        ("a: b: c", "is not valid YAML"),
    ],
)
def test_what_cannot_work_is_named_with_file_and_line(tmp_path, task, fault):
    (found,) = findings(tmp_path, {"tasks/more/x.yml": f"- debug:\n- block:\n    - {task}\n"})
    assert found.startswith("demo/tasks/more/x.yml:3: ")
    assert fault in found


def test_a_config_that_may_reboot_is_warned_only_of_a_command_of_its_own(tmp_path):
    tasks = "- reboot:\n- reboot: {reboot_command: '{{ a | default(omit) }}'}\n- reboot: reboot_command=halt\n"
    (found,) = findings(tmp_path, {"tasks/main.yml": tasks}, may_reboot=True)
    assert (found.startswith("demo/tasks/main.yml:3: "), "reboot_command" in found) == (True, True)


def test_what_works_is_not_named(tmp_path):
    roles.write(tmp_path, {"library/theirs.py": ""}, "other")
    tasks = """\ufeff---\r
- &common {command: x, async: 5, poll: 1, delegate_to: localhost, become_user: a, become_method: su}
- {<<: *common, delegate_to: "{{ inventory_hostname }}"}
- {sysctl: {}, with_items: [a]}
- {ini_file: {}, collections: [community.general]}
- {yum: name=a}
- {dnf: {name: a, state: "{{ b }}", download_only: no, installroot: /, download_dir: ~, lock_timeout: 5}}
- {dnf: {name: a, state: installed, download_only: "{{ b | default(omit) }}"}}
- {package: {name: a, enablerepo: b, default_release: c}}
- {apt: "pkg=a update-cache=yes"}
- {apt: "{{ dict(a=1) }}"}
- {apt_repository: {repo: deb u s c, codename: a}}
- {debug: {}, when: "a is match('b|www.example.com')"}
- {local_action: {module: stat}}
- {reboot: {}}
- {theirs: {}}
- {keel.host.file: {}}
- {community.general.modprobe: {}}
- {include_role: {name: "{{ any }}"}}
- {shell: "cat a | acme.gone.sh"}
"""
    files = {"tasks/main.yml": tasks, "library/reboot.py": "", "meta/main.yml": {"dependencies": ["other", "file"]}}
    assert findings(tmp_path, files) == []


def test_validate_warns_of_a_dependencys_task_and_still_passes(tmp_path):
    roles.write(tmp_path / "roles", {"handlers/main.yml": "\n- reboot:\n"}, "other")
    roles.write(tmp_path / "roles", {"meta/main.yml": {"dependencies": [{"role": "other"}]}})
    assert catalog.load([tmp_path / "roles"]).problems() == {}
    manifest = "{apiVersion: keel.tlspu.io/v1, kind: NodeConfig, metadata: {name: a}, spec: {type: demo}}"
    done = CliRunner().invoke(validate.command, ["-f", "-", "--roles-path", str(tmp_path / "roles")], input=manifest)
    assert done.exit_code == 0
    assert f"{tmp_path}/roles/other/handlers/main.yml:2: Keel cannot run reboot" in done.output
