"""The merge itself is called directly. One test runs the role."""

import json
import tomllib

import pytest
import tomlkit
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from keel import resources
from keel.builtin.config_merge import merge, toml_file
from keel.errors import KeelError
from tests.bed import commands, needs, tools
from tests.engine import support

DATA = tools.REPOSITORY / "tests/data"
CRI = 'plugins."io.containerd.grpc.v1.cri"'
RUNSC = f'[{CRI}.containerd.runtimes.runsc]\nruntime_type = "io.containerd.runsc.v1"\n'
LOAD = {"yaml": yaml.safe_load, "json": json.loads, "toml": tomllib.loads}
REAL = {
    "kubelet.yaml": (
        "maxPods: 250\ncgroupDriver: systemd\nclusterDNS: [a, b]\nfeatureGates:\n    Swap: true\n"
        "authentication: {anonymous: {enabled: true}, x509: {ca: /ca}}\ntaints:\n  - key: k\n    effect: e\n",
        {
            "110": "250",
            "false ": "true ",
            "- 10.96.0.10": "- a\n- b",
            " {}": "\n  Swap: true",
            "true\n\n": "true\n  x509:\n    ca: /ca\n\n",
            "manifests\n": "manifests\ntaints:\n- key: k\n  effect: e\n",
        },
    ),
    "containerd.toml": (
        f"oom_score = -999\n{RUNSC}[{CRI}]\nsandbox_image = 'pause'\nregistry.config_path = '/certs'\nmode = 0o644\n",
        {
            "version = 2\n": "version = 2\noom_score = -999\n",
            '"registry.k8s.io/pause:3.9"  # pinned\n': "'pause'  # pinned\n    mode = 0o644\n",
            'path = ""': "path = '/certs'",
            'runc.v2"\n': 'runc.v2"\n\n    ' + RUNSC.replace("\n", "\n      ", 1),
        },
    ),
    "daemon.json": (
        '{"ratio": 1.5, "log-opts": {"max-file": "3"}, "dns": ["a"], "runtimes": {"runsc": {}}}',
        {
            '"10m"': '"10m", "max-file": "3"',
            "10.0.0.2": "a",
            "1.50": '1.50,\n    "runtimes": {\n        "runsc": {}\n    }',
        },
    ),
}


def merged(kind, old, fragment, **options):
    return merge.Merge(f"/etc/app.{kind}", fragment.encode(), **options).apply(old.encode()).decode()


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize("name", REAL)
def test_only_the_fragments_values_change_in_a_real_config(name, bom, newline):
    old = new = (DATA / "config-merge" / name).read_text()
    fragment, edits = REAL[name]
    for before, after in edits.items():
        new = new.replace(before, after)
    old, new = (bom + text.replace("\n", newline) for text in (old, new))
    assert merged(name, old, fragment) == new
    assert merged(name, new, fragment) == new


@pytest.mark.parametrize(
    ("kind", "old", "fragment", "new"),
    [
        ("yaml", "", "a:\n- 1\n", "a:\n- 1\n"),
        ("yaml", "# only", "a: 1", "# only\na: 1\n"),
        ("yaml", "---\n# only\n", "a: 1", "---\n# only\na: 1\n"),
        ("yaml", "a: 1\n...\n", "b: 2", "a: 1\nb: 2\n...\n"),
        ("yaml", "a: 1\n---\n", "b: 2", "a: 1\nb: 2\n---\n"),
        ("yaml", "a: 1", "a: 1.0", "a: 1.0"),
        ("yaml", "a: 1", "a: true", "a: true"),
        ("yaml", "a: 1", "a: '1'", "a: '1'"),
        ("yaml", "a: 0x10\nb: .nan", "a: 16\nb: .nan", "a: 0x10\nb: .nan"),
        ("yaml", "a: yes", "a: 'yes'", "a: 'yes'"),
        ("yaml", "a: 644", "a: 0644", "a: 0644"),
        ("yaml", "a:  # why\nb:\n", "a: 1\nb: {c: 2}", "a: 1  # why\nb:\n  c: 2\n"),
        ("yaml", "a: # why\n   - 1\n# next\nb: 1\n", "a:\n- 2\n- 3", "a: # why\n   - 2\n   - 3\n# next\nb: 1\n"),
        ("yaml", "a: |\n  x\n\n# next\n", "b: |\n y\n", "a: |\n  x\nb: |\n  y\n\n# next\n"),
        ("yaml", "a: {b: 1} # why\n", "a:\n  c: x,y", 'a: {b: 1, c: "x,y"} # why\n'),
        ("yaml", "a: &x {b: 1}\nc:\n  <<: *x\n", "c: {b: 2}", "a: &x {b: 1}\nc:\n  <<: *x\n  b: 2\n"),
        ("yaml", "a: &x 1\nb: *x\n", "b: 2", "a: &x 1\nb: 2\n"),
        ("yaml", "z: 0\n", "a: &x {b: 1}\nc: {<<: *x}", "z: 0\na:\n  b: 1\nc:\n  b: 1\n"),
        ("yaml", "a:\n- 1 # one\n# two\n- 2\n", "a: [2, 1, 3]", "a:\n# two\n- 2\n- 1 # one\n- 3\n"),
        ("yaml", "{}", "a: b", '{\n  "a": "b"\n}'),
        (
            "yaml",
            '\n{"a":"\\/"}',
            "a: /\nb: [0x10, 2024-01-02, ~, 'no']",
            '\n{"a":"\\/","b":[16, "2024-01-02", null, "no"]}',
        ),
        (
            "yaml",
            '{\n\t"a": 1\n}',
            "m: &m {1: x}\nk: {<<: *m}",
            '{\n\t"a": 1,\n\t"m": {\n\t\t"1": "x"\n\t},\n\t"k": {\n\t\t"1": "x"\n\t}\n}',
        ),
        ("yaml", "{a: 1}", "b: x\nc: 2", "{a: 1, b: x, c: 2}"),
        ("yaml", "a:\n  b: 1", "c: 1\na: {d: 1, e: 1}\nf: 1", "a:\n  b: 1\n  d: 1\n  e: 1\nc: 1\nf: 1\n"),
        ("json", "", "{}", "{}\n"),
        ("json", "", '{"a": 1}', '{\n  "a": 1\n}\n'),
        ("json", '{"a":1}', '{"a": true, "b": null}', '{"a":true,"b":null}'),
        ("json", '{\n\t"a": {}\n}', '{"a": {"b": 1}}', '{\n\t"a": {\n\t\t"b": 1\n\t}\n}'),
        ("toml", "", RUNSC, RUNSC),
        ("toml", "# only", f"version = 2\n{RUNSC}", f"# only\nversion = 2\n\n{RUNSC}"),
        ("toml", "# top\n\n# on t\n[t]\n", "a = 1", "# top\na = 1\n\n# on t\n[t]\n"),
        ("toml", "a = 1", "a = 1.0", "a = 1.0"),
        ("toml", "a.b = 1\n[t]\n", "[a]\nc = 2", "a.b = 1\na.c = 2\n[t]\n"),
        ("toml", "a = { b = 1 } # why\n", "a.b = 2", "a = { b = 2 } # why\n"),
        ("toml", "a = [\n '#', # ]\n] # why\n", "a = [1]", "a = [1] # why\n"),
        ("toml", 'a = """\n[t]\nb = 1\n"""\n', "b = 2", 'a = """\n[t]\nb = 1\n"""\nb = 2\n'),
        ("toml", "v = 1\n\n[[a]]\nb = 1\n[[a]]\nb = 2\n", "[[a]]\nb = 3", "v = 1\n\n[[a]]\nb = 3\n"),
    ],
)
def test_maps_merge_and_other_values_replace(kind, old, fragment, new):
    assert merged(kind, old, fragment) == new


@pytest.mark.parametrize(
    ("kind", "old", "fragment", "new"),
    [
        ("yaml", "a:\n  b: 1\n  c: 2\n# kept\nd:\n  e: [1]\n", "a: {b: 9}\nd: {e: 9}\nf: 9", "a:\n  c: 2\n# kept\n"),
        ("yaml", "a: {b: 1}\nc: 1\n", "a: {}\nc: {d: 1}", "a: {b: 1}\nc: 1\n"),
        ("json", '{\n  "a": 1,\n  "b": 2\n}\n', '{"b": 0}', '{\n  "a": 1\n}\n'),
        ("json", '{"a": 1, "b": 2}', '{"a": 0, "b": 0}', "{}"),
        ("toml", f"version = 2\n\n{RUNSC}", RUNSC, "version = 2\n"),
    ],
)
def test_absent_removes_the_fragments_keys_and_the_maps_that_they_leave_empty(kind, old, fragment, new):
    assert merged(kind, old, fragment, absent=True) == new


@pytest.mark.parametrize(
    ("kind", "old", "fragment", "reason", "says"),
    [
        ("conf", "", "", "InvalidParam", "Set format"),
        ("yaml", "", "a: 1\n b: 2", "InvalidParam", "content as YAML: line 2"),
        ("yaml", "", "- a", "InvalidParam", "not a map"),
        ("yaml", "a: 1\n\tb: 2", "", "ConfigUnparsable", "line 2"),
        ("yaml", "a: 1\n---\nb: 2", "", "ConfigUnparsable", "line 2: a second document"),
        ("yaml", "a: 1\na: 2", "", "ConfigUnparsable", "line 2: the key 'a' is also on line 1"),
        ("yaml", "z: 0\na: &x {b: 1}\nc: *x", "a: {b: 2}", "MergeUnsafe", "'a.b' at line 2"),
        ("yaml", "z: 0\na: &x {b: 1}\nc: *x", "c: {b: 2}", "MergeUnsafe", "'c.b' at line 3"),
        ("json", '{"a": 1,\n"a": 2}', "", "ConfigUnparsable", "line 2: the key 'a'"),
        ("json", "{\n// no\n}", "", "ConfigUnparsable", "line 2: JSON has no comments"),
        ("json", "", '{"a": NaN}', "InvalidParam", "not finite"),
        ("toml", "a = 1\na = 2\n", "", "ConfigUnparsable", "line 2"),
        ("yaml", '{"a": 1}', "b: 1\nfailSwapOn: no", "InvalidParam", "line 2: no has no single meaning in JSON"),
        ("yaml", '{"a": 1}', "mode: 0644", "InvalidParam", "0644 has no single meaning"),
        ("yaml", '{"a": 1}', "a: .inf", "InvalidParam", ".inf has no single meaning"),
        ("toml", "# a\rb = 1\r", "", "ConfigUnparsable", "CR alone"),
        ("json", "{\0}\0", "", "ConfigUnparsable", "UTF-16"),
        ("json", '{"a": 1,}', "", "ConfigUnparsable", "comma"),
        ("yaml", "a: 1\rb: 2\r", "", "ConfigUnparsable", "CR alone"),
        ("yaml", "", "a:\u00a01\nb: 2", "InvalidParam", "line 1 has a no-break space"),
        ("toml", "\na = [", "", "ConfigUnparsable", "line 2"),
    ],
)
def test_what_cannot_be_merged_is_refused_in_one_line(kind, old, fragment, reason, says):
    with pytest.raises(KeelError) as caught:
        merged(kind, old, fragment)
    assert (caught.value.reason, caught.value.message.count("\n")) == (reason, 0)
    assert says in caught.value.message


@pytest.mark.parametrize("kind", LOAD)
def test_awkward_text_arrives_exactly(kind):
    for text in json.loads((DATA / "awkward-text.json").read_text()).values():
        spelled = json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
        old, fragment = {
            "yaml": ("a: 1\n", yaml.safe_dump({"b": text}, default_style="|")),
            "json": ('{"a": 1}', f'{{"b": {spelled}}}'),
            "toml": ("a = 1\n", f"b = {spelled}"),
        }[kind]
        assert LOAD[kind](merged(kind, old, fragment)) == {"a": 1, "b": text}


KEYS = st.sampled_from(["a", "b", "c.d"])
SCALARS = st.sampled_from([1, 1.0, True, "1", "", "x, #y", "two\nlines\n"])
VALUES = st.recursive(SCALARS, lambda each: st.lists(each, max_size=2) | st.dictionaries(KEYS, each), max_leaves=5)
MAPS = st.dictionaries(KEYS, VALUES | st.dictionaries(KEYS, VALUES))
WRITERS = {
    "yaml": [yaml.safe_dump, lambda data: yaml.safe_dump(data, default_flow_style=None, indent=4), json.dumps],
    "json": [json.dumps, lambda data: json.dumps(data, indent=1)],
    "toml": [tomlkit.dumps, lambda data: "".join(f'"{k}" = {toml_file._inline(v)}\n' for k, v in data.items())],
}


def overlay(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: overlay(old.get(key), value) for key, value in new.items()}


@pytest.mark.parametrize("kind", LOAD)
@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(old=MAPS, fragment=MAPS, choices=st.data())
def test_another_parser_reads_the_merged_data(kind, old, fragment, choices):
    old_text, fragment_text = (choices.draw(st.sampled_from(WRITERS[kind]))(each) for each in (old, fragment))
    new = merged(kind, old_text, fragment_text)
    assert json.dumps(LOAD[kind](new), sort_keys=True) == json.dumps(overlay(old, fragment), sort_keys=True)
    left = LOAD[kind](merged(kind, new, fragment_text, absent=True)) or {}
    assert all(left[key] == old[key] for key in old.keys() - fragment.keys())
    assert left.keys() <= old.keys()


def test_the_role_merges_in_a_host_without_python(tmp_path):
    role, file = resources.ROLES / "config_merge", tmp_path / "config"
    file.write_text("a = {b = 1} # kept\n")
    file.chmod(0o640)
    params = {"path": "/config", "format": "toml", "content": "a.b = '{{ 1 + 1 }}'"}

    checked = support.ensure(tmp_path, role, params, check=True, diff=True)
    support.assert_succeeded(checked, changed=True)
    assert "+a = {b = '{{ 1 + 1 }}'} # kept" in checked.diff
    refused = support.ensure(tmp_path, role, params | {"format": "json", "content": "{}"})
    assert (refused.ok, refused.changed, refused.reason) == (False, False, "ConfigUnparsable")
    assert file.read_text() == "a = {b = 1} # kept\n"

    support.assert_succeeded(support.ensure(tmp_path, role, params), changed=True)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("a = {b = '{{ 1 + 1 }}'} # kept\n", 0o640)

    secret = {"path": "/new.yml", "content": "a: 1\n", "create": True, "keel_sensitive": True}
    support.assert_succeeded(support.ensure(tmp_path, role, secret), changed=True)
    assert ((tmp_path / "new.yml").read_text(), (tmp_path / "new.yml").stat().st_mode & 0o777) == ("a: 1\n", 0o600)


def test_kubelet_loads_its_json_config_after_a_fragment_of_yaml(tmp_path):
    needs.root()
    file = tmp_path / "config.yaml"
    old = json.dumps({"kind": "KubeletConfiguration", "apiVersion": "kubelet.config.k8s.io/v1beta1"}, indent=4)
    # kubelet quotes the value that it refuses, and stops there, before it touches anything.
    file.write_text(merged("yaml", old, "containerLogMaxSize: 50Mi\nimageGCHighThresholdPercent: 0x7b\n"))
    nobody = ["unshare", "--net", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs"]
    kubelet = [needs.tool("kubelet"), "--max-pods=-1", "--config", "/dev/fd/3"]
    said = commands.run("sh", "-c", 'exec "$@" 3<"$0"', file, *nobody, *kubelet, check=False).stderr
    assert "(--image-gc-high-threshold) 123 must be" in said


@pytest.mark.parametrize("kind", LOAD)
def test_a_file_is_read_as_often_for_many_keys_as_for_a_few(kind, monkeypatch):
    def readings(count):
        def tables(name, value):
            return {f"{name}{number}": {"k": value} for number in range(count)}

        old = {"m": tables("t", 1) | tables("gone", 1), "flat": {"a": 1}, "empty": {}}
        new = {
            "m": tables("t", [2]) | tables("new", 2),
            "flat": dict.fromkeys(tables("k", 0), 1),
            "empty": tables("e", 1),
        }
        write, sizes, read = WRITERS[kind][kind == "json"], [], merge.FORMATS[kind].__init__
        with monkeypatch.context() as patch:
            patch.setattr(merge.FORMATS[kind], "__init__", lambda self, text: sizes.append(text) or read(self, text))
            text = merged(kind, write(old), write(new))
            assert LOAD[kind](text) == overlay(old, new)
            assert "gone" not in merged(kind, text, write({"m": tables("gone", 0)}), absent=True)
        return len(sizes)

    assert readings(30) == readings(4)


def test_the_work_to_replace_a_list_grows_with_its_length(monkeypatch):
    compared, same = [], merge.values.same
    monkeypatch.setattr(merge.values, "same", lambda *pair: compared.append(pair) or same(*pair))
    old, new = ("l:\n" + "".join(f"- {name}{number}\n" for number in range(100)) for name in "ab")
    assert (
        merged("yaml", f"{old}- {{x: 1, z: 2}} # why\n", f"{new}- {{z: 2, x: 1}}\n") == f"{new}- {{x: 1, z: 2}} # why\n"
    )
    assert len(compared) < 500
