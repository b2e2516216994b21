"""Keys as people paste them. ssh-keygen judges those that are taken."""

import base64
import textwrap

import pytest

from keel.api.v1 import nodeconfig
from keel.builtin.user import keys
from keel.errors import KeelError
from keel.facts.snapshot import Facts
from keel.host import footprint
from keel.registry import catalog
from keel.render import validate
from tests import samples
from tests.bed import commands


@pytest.fixture(scope="module")
def problems():
    registry = catalog.load()

    def found(**params):
        config = nodeconfig.parse(samples.nodeconfig(type="user", params={"user_name": "alice"} | params))
        return [each.message for each in validate.problems(config, registry)]

    return found


@pytest.fixture(scope="module")
def texts(pairs):
    def on_a_token(kind, *fields):
        data = b"".join(len(each).to_bytes(4) + each for each in (kind.encode(), *fields, b"ssh:"))
        return f"{kind} {base64.b64encode(data).decode()} token"

    commands.run("ssh-keygen", "-q", "-s", pairs.directory / "two", "-I", "me", pairs.directory / "one.pub")
    private = (pairs.directory / "one").read_text()
    return vars(pairs) | {
        "sk": on_a_token("sk-ssh-ed25519@openssh.com", base64.b64decode(pairs.one.split()[1])[-32:]),
        "bare": pairs.one.rpartition(" ")[0],
        "data": pairs.one.split()[1],
        "cut": pairs.one[:60],
        "cut_evenly": pairs.rsa[:148],
        "wrapped": "\n".join(textwrap.wrap(pairs.rsa, 72)),
        "certificate": (pairs.directory / "one-cert.pub").read_text(),
        "private": private,
        "private_on_a_line": private.replace("\n", " "),
        "exported": commands.run("ssh-keygen", "-e", "-f", pairs.directory / "one.pub").stdout,
    }


@pytest.mark.parametrize(
    ("text", "count"),
    [
        pytest.param("{one}\n{ecdsa}\n{rsa}\n{sk}\n", 4, id="each-type"),
        pytest.param("\ufeff{bare}\r\n\r\n\ufeff{two}\r\n", 2, id="joined-windows-files"),
        pytest.param("\ufeff# The team\n\n  {one}  \n#{cut}\n", 1, id="comments"),
        pytest.param("{one}\n{one}", 1, id="twice"),
        pytest.param('{bare}\tZoë\'s "old" laptop # 2', 1, id="free-comment"),
        pytest.param('command="echo \\"a b\\", ssh-rsa c",No-Pty,from="10.0.0.0/8,::1" {one}', 1, id="options"),
        pytest.param('expiry-time="20990101",permitopen="[::1]:*",environment="A=b" {one}', 1, id="values"),
        pytest.param('cert-authority,principals="ops" {two}', 1, id="authority"),
    ],
)
def test_a_pasted_key_is_taken(texts, problems, text, count):
    pasted = text.format(**texts)
    lines = keys.parse(pasted)
    listed = commands.run("ssh-keygen", "-l", "-f", "-", stdin="\n".join(lines)).stdout.splitlines()
    assert (len(lines), len(listed), problems(authorized_keys=pasted, exclusive="true")) == (count, count, [])


@pytest.mark.parametrize(
    ("text", "said", "by_validate"),
    [
        pytest.param("{private}", "private key", True, id="private"),
        pytest.param("{private_on_a_line}", "private key", True, id="private-folded"),
        pytest.param("PuTTY-User-Key-File-3: ssh-ed25519\nPublic-Lines: 1\n{data}", "private key", True, id="ppk"),
        pytest.param("{exported}", "ssh-keygen -i", True, id="putty-public"),
        pytest.param("{certificate}", "cert-authority", True, id="certificate"),
        pytest.param("{wrapped}", "on one line", True, id="wrapped"),
        pytest.param("{cut}", "cut short", True, id="cut"),
        pytest.param("{data}", "not a public key", True, id="no-type"),
        pytest.param("{one}\n~/.ssh/id_rsa.pub", "not a public key", True, id="file-name"),
        pytest.param("ssh-dss {data}", "Use an Ed25519", True, id="dsa"),
        pytest.param('command="true {one}', "on one line", True, id="open-quote"),
        pytest.param("{cut_evenly}", "cut short", False, id="cut-to-valid-base64"),
        pytest.param("{one}{two}", "second key", False, id="no-line-break"),
        pytest.param("no-ptty {one}", "option that sshd does not know", False, id="misspelled-option"),
        pytest.param("myhost {one}", "option that sshd does not know", False, id="known-hosts"),
        pytest.param('from="a",from="b" {one}', "twice", False, id="repeated-option"),
        pytest.param('expiry-time="2030-01-01" {one}', "value for expiry-time", False, id="date-with-hyphens"),
        pytest.param('permitopen="db" {one}', "value for permitopen", False, id="no-port"),
    ],
)
def test_what_sshd_would_ignore_is_refused_in_one_line(texts, problems, text, said, by_validate):
    pasted = text.format(**texts)
    with pytest.raises(KeelError, match=said) as refusal:
        keys.parse(pasted)
    early = problems(authorized_keys=pasted)
    assert [said in each for each in early] == [True] * by_validate
    assert texts["private"].splitlines()[1][:12] not in str([refusal.value.message, early])


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({"exclusive": "true"}, "lock the user out"),
        ({"exclusive": "true", "authorized_keys": "\n"}, "lock the user out"),
        ({"exclusive": "true", "authorized_keys": "# Nobody\n"}, "lock the user out"),
        ({"user_name": "root", "state": "absent"}, "cannot be absent"),
        ({"user_name": "-o"}, "params.user_name"),
        ({"groups": "adm,sudo"}, "params.groups cannot hold"),
        ({"uid": "-1"}, "params.uid"),
        ({"shell": "bash"}, "absolute path"),
        ({"home": "/home/a:b"}, "no colon"),
    ],
)
def test_bad_params_are_found_with_no_host(problems, params, said):
    assert [said in each for each in problems(**params)] == [True]


def test_the_footprint_covers_the_keys_but_not_what_a_link_leads_to(tmp_path, pairs):
    config = samples.nodeconfig(type="user", params={"user_name": "ann", "authorized_keys": pairs.one})
    watched = samples.only_step(nodeconfig.parse(config), catalog.load(), Facts()).footprint_paths
    (file := tmp_path / "home/ann/.ssh/authorized_keys").parent.mkdir(parents=True)
    seen = []
    for prepare in (file.touch, lambda: (file.unlink(), file.symlink_to("other"))):
        prepare()
        before = footprint.digests(tmp_path, watched)
        file.write_text("new")
        seen.append(not footprint.is_unchanged(tmp_path, before))
    assert seen == [True, False]
