"""What is to be mounted, and the unit that says so. Pure."""

import re
from dataclasses import dataclass

from keel.api.validation import units
from keel.builtin.shared import params, unit_settings

_HEADER = "# Keel writes this file for a NodeConfig of the type mount.\n"
# The kernel's flags of one mount, each with the option that clears it.
FLAGS = {
    "ro": "rw",
    "nosuid": "suid",
    "nodev": "dev",
    "noexec": "exec",
    "noatime": "atime,relatime",
    "nodiratime": "diratime",
}
IN_MEMORY = ("tmpfs", "ramfs", "hugetlbfs", "bpf")
# The kernel takes any word for the source of these.
_SOURCELESS = re.compile(
    "|".join(IN_MEMORY) + "|overlay|proc|sysfs|debugfs|tracefs|configfs|securityfs|binfmt_misc|cgroup2?|resctrl|mqueue"
    "|devpts|devtmpfs|fusectl|nfsd|rpc_pipefs|efivarfs|pstore|selinuxfs|smackfs"
)
_FOR_SYSTEMD = {"before": "Before", "after": "After", "requires": "Requires After", "required-by": "RequiredBy"}
_NOT_FOR_THE_KERNEL = ("defaults", "auto", "nofail", "_netdev", "bind", "rbind")
_STARTED_AFTER = "kubelet containerd crio docker k3s k3s-agent rke2-server rke2-agent"
_LATER_UNITS = {*(f"{name}.service" for name in _STARTED_AFTER.split()), "multi-user.target", "graphical.target"}
_REMOTE = re.compile(r"nfs4?|cifs|smb3|ceph|glusterfs|lustre|(fuse\.)?sshfs")
_TAG = re.compile(r'(UUID|LABEL|PARTUUID|PARTLABEL)=("?)(.+)\2')
_OPTION = re.compile(r'(?:[^,"]|"[^"]*")+')  # An SELinux context has commas between its quotes.
_ONE_LINE = re.compile(r"(?!\s)[^\x00-\x1f\x7f]*(?<![\s\\])")
# systemd mounts these before it reads any unit, and loads none for them.
_SYSTEMDS_OWN = re.compile(
    r"/|/dev(/shm|/pts|/console)?|/run(/lock|/host(/.*)?)?|/proc(/sys(/.*)?|/kmsg)?"
    r"|/sys(/fs/(bpf|pstore|selinux|smackfs|cgroup(/.*)?)|/kernel/security|/firmware/efi/efivars)?"
)


@dataclass(frozen=True)
class Mount:
    path: str
    what: str
    fstype: str = ""
    options: tuple[str, ...] = ()

    @property
    def unit(self) -> str:
        return unit_of(self.path)

    @property
    def is_bind(self) -> bool:
        return not {"bind", "rbind"}.isdisjoint(self.options)

    @property
    def is_remote(self) -> bool:
        by_form = not self.fstype and re.match(r"//|[^/]+:/", self.what)
        return not self.is_bind and bool(by_form or _REMOTE.fullmatch(self.fstype))

    @property
    def is_disk(self) -> bool:
        """Tell whether `what` is a block device or an image file."""
        return self.what.startswith("/") and not (self.is_bind or self.is_remote or self.fstype in IN_MEMORY)

    @property
    def is_named(self) -> bool:
        """Tell whether `what` names the source to its driver, as that of a share, a ZFS dataset or virtiofs does."""
        return not (self.is_bind or self.is_disk or _SOURCELESS.fullmatch(self.fstype))

    @property
    def may_be_late(self) -> bool:
        """Tell whether a boot may have to wait for its source, or for a unit."""
        waits = ("nofail", "_netdev", "x-systemd.after=", "x-systemd.requires=")
        needs_a_source = self.is_bind or self.is_disk or self.is_named or self.fstype == "overlay"
        return needs_a_source or any(each.startswith(waits) for each in self.options)

    @property
    def is_systemds_own(self) -> bool:
        return bool(_SYSTEMDS_OWN.fullmatch(self.path))

    @property
    def kernel_options(self) -> list[str]:
        return [each for each in self.options if each not in _NOT_FOR_THE_KERNEL and not each.startswith("x-")]

    def flags(self, others: set[str]) -> set[str]:
        """Return the flags that these options make of those that a mount has."""
        flags = set(others)
        for option in self.options:
            flags -= {flag for flag, off in FLAGS.items() if option in off.split(",")}
            flags |= FLAGS.keys() & {option}
        return flags

    def content(self, *, below_a_late_mount: bool = False) -> str:
        """Return the unit. With `nofail` and only a wish from its target, no boot waits or fails for its sake."""
        options = [each for each in self.options if not each.startswith("x-systemd.")]
        if (self.may_be_late or below_a_late_mount) and "nofail" not in options:
            options.append("nofail")
        relations = [
            f"{key}={unit}"
            for name, _, unit in (each.partition("=") for each in self.options if each.startswith("x-systemd."))
            for key in _FOR_SYSTEMD[name.removeprefix("x-systemd.")].split()
        ]
        settings = {"What": self.what, "Where": self.path, "Type": self.fstype, "Options": ",".join(options)}
        lines = [
            "[Unit]",
            "Before=" + " ".join(f"{name}.service" for name in _STARTED_AFTER.split()),
            *(each for each in relations if not each.startswith("RequiredBy=")),
            "\n[Mount]",
            *(f"{key}={value.replace('%', '%%')}" for key, value in settings.items() if value),
            "\n[Install]",
            f"WantedBy={'remote' if self.is_remote or '_netdev' in options else 'local'}-fs.target",
            *(each for each in relations if each.startswith("RequiredBy=")),
        ]
        return _HEADER + "".join(f"{line}\n" for line in lines)


def unit_of(path: str) -> str:
    return f"{units.escape_path(path)}.mount"


def normal_path(path: str) -> str:
    names = [name for name in path.split("/") if name]
    if not (path.startswith("/") and names and _ONE_LINE.fullmatch(normal := "/" + "/".join(names))) or {
        ".",
        "..",
    } & set(names):
        raise params.invalid(f"path {path!r} is not the plain, absolute path of a directory. Write it as in /mnt/data.")
    if len(unit_of(normal)) > units.LONGEST:
        raise params.invalid(f"path makes a unit's name of over {units.LONGEST} characters. Choose a shorter one.")
    return normal


def from_params(path: str, what: str, fstype: str, options: str) -> Mount:
    if not what or not _ONE_LINE.fullmatch(what) or what.startswith("-"):
        raise params.invalid("what is not one line that names a source. Write it as in LABEL=data or /dev/vdb1.")
    if not _ONE_LINE.fullmatch(options) or options.count('"') % 2:
        raise params.invalid("options is not one line with paired quotes. Write it as in noatime,nodev.")
    if not re.fullmatch(r"[\w.-]*", fstype):
        raise params.invalid("fstype is not the name of one type. Write it as in ext4.")
    listed = tuple(_OPTION.findall(options))
    for option in listed:
        _check_option(option)
    fstype = "" if fstype in ("auto", "none") else fstype
    mount = Mount(normal_path(path), _device_of(what), fstype or (what if what in IN_MEMORY else ""), listed)
    if mount.is_bind and (mount.fstype or not what.startswith("/")):
        raise params.invalid("A bind mount takes a directory as what, and no fstype. Correct them, or remove bind.")
    if not (mount.fstype or mount.is_remote or mount.what.startswith("/")):
        raise params.invalid(f"what is {what!r}, which is no path, UUID= or LABEL=. Correct it, or give fstype.")
    return mount


def from_unit(path: str, content: bytes) -> Mount:
    found = {key: value.replace("%%", "%") for key, value in unit_settings.assignments(content)}
    what, fstype, options = (found.get(f"Mount.{key}", "") for key in ("What", "Type", "Options"))
    return Mount(path, _device_of(what), "" if fstype in ("auto", "none") else fstype, tuple(_OPTION.findall(options)))


def _check_option(option: str) -> None:
    name, _, value = option.partition("=")
    if re.search(r"\s", name) or option != option.strip():
        raise params.invalid("options has a space beside a comma or in a name. Write it as in noatime,nodev.")
    if name in ("noauto", "remount", "move", "fail"):
        raise params.invalid(f"options has {name}, but this type mounts now and at each boot. Remove it.")
    if name.startswith("x-systemd."):
        if name.removeprefix("x-systemd.") not in _FOR_SYSTEMD:
            known = ", ".join(f"x-systemd.{each}" for each in _FOR_SYSTEMD)
            raise params.invalid(f"options has {name}, which works only in fstab. Remove it. This type takes {known}.")
        if units.normalize(value) != value:
            raise params.invalid(f"{name} takes a unit's full name. Write it as in {name}=kubelet.service.")
        if name in ("x-systemd.after", "x-systemd.requires") and value in _LATER_UNITS:
            raise params.invalid(f"{value} waits for this mount at boot, so {name} would make a cycle. Remove it.")


def _device_of(what: str) -> str:
    """Return udev's link for a tag such as LABEL=data."""
    if not (tag := _TAG.fullmatch(what)):
        return what
    name = re.sub(r"[^\w#+.:=@\x80-\U0010ffff-]", lambda sign: f"\\x{ord(sign[0]):02x}", tag[3])
    return f"/dev/disk/by-{tag[1].lower()}/{name}"
