"""Real mounts under a real systemd. tests/vm has those that need a disk."""

import pytest

from keel.api.validation import units
from keel.builtin.mount import definition, table
from keel.errors import KeelError
from tests import samples
from tests.bed import commands, host, needs
from tests.builtin import inside, reverting
from tests.builtin.kernel_support import AWKWARD

OK, CHANGED = (None, False), (None, True)
FAILING = {"onFailureStrategy": "rollback", "healthCheck": {"command": "false", "timeout": "1ms"}}


@pytest.fixture(scope="module")
def node(debian_root):
    with host.running() as booted:
        yield booted


@pytest.fixture(scope="module")
def mount(node):
    with inside.calling_in(node) as call:
        yield lambda path, what="", **params: call("mount", path=path, what=what, **params)


def sh(node, script, *arguments):
    return node.run("sh", "-ec", script, "sh", *arguments).stdout.strip()


def shown(node, path):
    return node.run("findmnt", "-no", "FSTYPE,OPTIONS", "-M", path, check=False).stdout.replace(",", " ").split()


def everything(node):
    return sh(
        node, "findmnt -rno TARGET,SOURCE,OPTIONS | sort; find /etc/systemd/system /mnt | sort; systemctl --failed"
    )


def test_a_units_name_is_that_of_systemd_escape():
    texts = [
        text[:40] for text in AWKWARD.values() if text.isprintable() and not {".", ".."} & set(text[:40].split("/"))
    ]
    paths = ["/", "/.a/.b", "//a//b-c/", "/a b/100%", "/a\\x2d", "/é:_@", *(f"/mnt/{text}" for text in texts)]
    said = commands.run(needs.tool("systemd-escape"), "--path", *paths).stdout.split()
    assert [units.escape_path(path) for path in paths] == said


@pytest.mark.parametrize(
    ("what", "fstype", "options", "lines"),
    [
        ("UUID=0a-1B", "", "", ["What=/dev/disk/by-uuid/0a-1B", "Options=nofail", "WantedBy=local-fs.target"]),
        ('LABEL="a b/é"', "xfs", "", ["What=/dev/disk/by-label/a\\x20b\\x2fé", "Type=xfs"]),
        ("nas:/export", "", "hard", ["Options=hard,nofail", "WantedBy=remote-fs.target"]),
        ("/dev/sdb", "", "_netdev", ["WantedBy=remote-fs.target"]),
        ("hugetlbfs", "", "pagesize=1G", ["Type=hugetlbfs", "Options=pagesize=1G"]),
        ("/dev/sdb", "", "x-systemd.required-by=a.service", ["Options=nofail", "RequiredBy=a.service"]),
        ("tmpfs", "", "x-systemd.requires=a.service", ["Options=nofail", "Requires=a.service", "After=a.service"]),
        ("tank/data", "zfs", "", ["Options=nofail"]),
    ],
)
def test_a_source_decides_how_a_boot_mounts_it(what, fstype, options, lines):
    assert set(lines) <= set(definition.from_params("/mnt/a", what, fstype, options).content().split("\n"))


@pytest.mark.parametrize(
    ("path", "what", "options"),
    [
        *((path, "tmpfs", "") for path in ("/", "mnt", "/a/../b", "/a\\", "/a\nb", "/" + "-" * 70)),
        *(("/a", what, "") for what in ("", "sdb", "-o", "/dev/a\nType=b")),
        *(("/a", "tmpfs", options) for options in ("noauto", "a, b", "bind", "x-systemd.automount", 'context="a')),
        ("/a", "tmpfs", "x-systemd.after=kubelet.service"),
    ],
)
def test_bad_params_are_refused(path, what, options):
    with pytest.raises(KeelError) as refusal:
        definition.from_params(path, what, "", options)
    assert refusal.value.reason == "InvalidParam"


@pytest.mark.parametrize(
    ("fstype", "subtree", "what", "same"),
    [
        pytest.param("zfs", "/", "tank/a", True, id="same-dataset"),
        pytest.param("zfs", "/", "tank/b", False, id="another-dataset"),
        pytest.param("virtiofs", "/", "tag", False, id="another-tag"),
        pytest.param("tmpfs", "/", "tmpfs", True, id="any-word"),
        pytest.param("tmpfs", "/part", "tmpfs", False, id="bound-part-of-another-tmpfs"),
    ],
)
def test_only_the_same_source_counts_as_mounted(fstype, subtree, what, same):
    mounted = table.Mounted("0:50", subtree, "/mnt/a", "rw", fstype, "tank/a", "rw")
    assert mounted.may_show(definition.from_params("/mnt/a", what, fstype, "")) == same


def test_a_boot_does_not_wait_for_a_tmpfs_below_a_mount_that_may_be_late(node, mount):
    sh(node, "mkdir /srv/late")
    assert mount("/mnt/late", "/srv/late", options="bind").outcome == CHANGED
    assert mount("/mnt/late/in", "tmpfs").outcome == CHANGED
    assert "local-fs.target" not in sh(node, "systemctl show -p Before mnt-late-in.mount")


def test_a_tmpfs_is_mounted_remounted_with_its_files_repaired_and_removed(node, mount):
    path, before = "/mnt/a b-100%/é", everything(node)
    preview = mount(path, "tmpfs", options="size=1m,noexec", dry=True)
    assert (preview.outcome, preview.changes[-1], everything(node)) == (CHANGED, f"mount {path}\n", before)
    assert [mount(path, "tmpfs", options="size=1m,noexec").outcome for _ in range(2)] == [CHANGED, OK]
    assert {"tmpfs", "size=1024k", "noexec"} <= set(shown(node, path))

    sh(node, 'echo kept >"$1/file"', path)
    assert mount(path, "tmpfs", options="size=2m").outcome == CHANGED
    assert ("size=2048k" in shown(node, path), "noexec" in shown(node, path)) == (True, False)
    wanted = everything(node)
    assert mount(path, "tmpfs", options="size=lots").outcome == ("MountFailed", False)
    assert mount(path, "ramfs").outcome == ("MountPointNotEmpty", False)
    sh(node, 'mount -o remount,ro,size=3m "$1"', path)
    assert [mount(path, "tmpfs", options="size=2m").outcome for _ in range(2)] == [CHANGED, OK]
    assert (everything(node), sh(node, 'cat "$1/file"', path)) == (wanted, "kept")

    assert [mount(path, state="absent").outcome for _ in range(2)] == [CHANGED, OK]
    sh(node, 'rmdir "$1" "$(dirname "$1")"', path)
    assert everything(node) == before


def test_a_bind_mount_gets_another_source_unless_it_is_in_use(node, mount):
    sh(node, "mkdir /srv/one /srv/two; touch /srv/one/1 /srv/two/2")
    assert mount("/mnt/bound", "/srv/one", options="bind,ro").outcome == CHANGED
    assert "ro" in shown(node, "/mnt/bound")
    assert mount("/mnt/bound", "/srv/one", options="bind").outcome == CHANGED
    assert "rw" in shown(node, "/mnt/bound")
    node.add_unit("user", "[Service]\nType=exec\nWorkingDirectory=/mnt/bound\nExecStart=/bin/sleep infinity\n")
    before = everything(node)

    assert mount("/mnt/bound", "/srv/two", options="bind").outcome == ("MountBusy", False)
    assert mount("/mnt/bound", state="absent").outcome == ("MountBusy", False)
    assert (everything(node), sh(node, "systemctl is-active user")) == (before, "active")

    sh(node, "systemctl stop user")
    assert [mount("/mnt/bound", "/srv/two", options="bind").outcome for _ in range(2)] == [CHANGED, OK]
    assert sh(node, "ls /mnt/bound") == "2"


@pytest.mark.parametrize(
    ("prepare", "path", "params", "reason", "said"),
    [
        (":", "/mnt/new", {"what": "LABEL=none"}, "MountSourceMissing", "/dev/disk/by-label/none"),
        ("truncate -s 1M /srv/blank", "/mnt/new", {"what": "/srv/blank"}, "NoFileSystem", "never formats"),
        (":", "/mnt/new", {"what": "/srv/none", "options": "bind"}, "MountSourceMissing", "/srv/none"),
        (":", "/mnt/new", {"what": "/srv"}, "InvalidParam", "add bind"),
        (":", "/mnt/new", {"what": "localhost:/share"}, "HostCommandMissing", "mount.nfs"),
        (":", "/mnt/new/deep", {"options": "size=lots"}, "MountFailed", "Cannot mount /mnt/new/deep"),
        ("mkdir -p /mnt/full/data", "/mnt/full", {}, "MountPointNotEmpty", "'data'"),
        ("ln -s /srv /mnt/link", "/mnt/link/a", {}, "PathIsSymlink", "/srv/a"),
        ("printf %s 'a /mnt/a\\040b/ tmpfs noauto' >/etc/fstab", "/mnt/a b", {}, "MountConflict", "fstab"),
        ("mount -m --bind /srv /mnt/other", "/mnt/other", {"what": "ramfs"}, "MountConflict", "Something else"),
        ("mount -m --bind /srv /mnt/theirs", "/mnt/theirs", {"state": "absent"}, "MountConflict", "Something else"),
        (":", "/dev/shm", {"options": "size=1k"}, "MountConflict", "no mount unit"),
    ],
)
def test_a_mount_that_cannot_be_had_gives_one_line_and_changes_nothing(
    node, mount, prepare, path, params, reason, said
):
    sh(node, prepare)
    before = everything(node)
    done = mount(path, **{"what": "tmpfs"} | params)
    assert (done.outcome, said in done.message, "\n" in done.message) == ((reason, False), True, False), done.message
    assert everything(node) == before


def test_taking_over_a_mount_that_is_right_restarts_nothing(node, mount):
    sh(node, "mount -m -t tmpfs -o nodev theirs /mnt/taken; touch /mnt/taken/file")
    done = mount("/mnt/taken", "tmpfs", options="nodev")
    assert (done.outcome, done.needs_restart, sh(node, "ls /mnt/taken")) == (CHANGED, False, "file")


@pytest.mark.slow
def test_a_rollback_and_a_revert_return_to_the_mounts_that_were_there(node):
    def revision(size, source, *more, **spec):
        return samples.with_steps(
            ("memory", "mount", {"path": "/mnt/re-vert", "what": "tmpfs", "options": size}),
            ("bound", "mount", {"path": "/mnt/view", "what": source, "options": "bind"}),
            *more,
            **spec,
        )

    sh(node, "mkdir /srv/first /srv/second; mount -m -t tmpfs -o size=4m found /mnt/found")
    options = "size=5m,noexec,x-systemd.required-by=ssh.service"
    found = "found", "mount", {"path": "/mnt/found", "what": "tmpfs", "options": options}
    sh(node, "mount -m -t tmpfs whole /mnt/whole; mount -m --bind -o ro /mnt/whole /mnt/whole-view")
    view = "whole", "mount", {"path": "/mnt/whole-view", "what": "/mnt/whole", "options": "bind,rw"}
    original = everything(node)
    with reverting.passes_in(node) as keel:
        good = revision("size=1m", "/srv/first")
        assert (done := keel("apply", good)).reason == "Changed", done.message
        before = everything(node)
        done = keel("apply", revision("size=2m,nodev", "/srv/second", found, view, **FAILING))
        assert (done.reason, done.rolled_back) == ("HealthCheckFailed", True), done.message
        assert everything(node) == before
        sh(node, "mount -m -t tmpfs inner /mnt/re-vert/inner")
        done = keel("revert", good)
    assert (done.reason, "/mnt/re-vert is in use" in done.message) == ("PartlyReverted", True), done.message
    sh(node, "umount -R /mnt/re-vert; rmdir /mnt/re-vert")
    assert everything(node) == original
