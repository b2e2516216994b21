"""The initramfs has its own copy of modprobe.d. Keep Keel's rules in it current, for the modules that it holds."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from keel.builtin.kernel_module import boot, modprobe, programs
from keel.builtin.shared import files, records
from keel.builtin.shared.kernel import dropins
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import paths
from keel.state import revert_notes

_RECORD = ("kernel", "initramfs")
_IMAGE = re.compile(r"initrd\.img-(\d.*)|initramfs-(.+)\.img|initrd-(\d.*)")
_HOOKS = "/etc/initramfs/post-update.d"
_CANDIDATE = "/boot/.keel-initramfs"
_SCRATCH = "/var/tmp"


@dataclass(frozen=True)
class _Generator:
    package: str
    program: str
    lister: str
    unpacker: tuple[str, ...]  # It unpacks `{image}` into the working directory.
    by_hand: str


_INITRAMFS_TOOLS = _Generator(
    "initramfs-tools", "mkinitramfs", "lsinitramfs", ("unmkinitramfs", "{image}", "."), "update-initramfs -c -k {}"
)
_GENERATORS = (
    _INITRAMFS_TOOLS,
    _Generator("dracut", "dracut", "lsinitrd", ("lsinitrd", "--unpack", "{image}"), "dracut --force --kver {}"),
    _Generator("mkinitcpio", "mkinitcpio", "lsinitcpio", ("lsinitcpio", "--extract", "{image}"), "mkinitcpio -P"),
)


@dataclass(frozen=True)
class _Contents:
    modules: list[str]
    rules: dict[str, str]  # A digest of Keel's lines, by module.


class Initramfs:
    """The images of the running kernel and of later ones. Earlier ones stay as they are, to fall back on."""

    def __init__(self, report: Report) -> None:
        self._report, self._root = report, report.root
        generator = next((each for each in _GENERATORS if programs.find(self._root, each.program)), None)
        self._images = _images(self._root) if generator else {}
        self._generator = generator or _INITRAMFS_TOOLS  # Without images, it is never run.
        stored = (records.load(self._root, *_RECORD) if self._images else None) or {}
        # Reading an image takes seconds, so what it holds is stored for as long as the file stays the same.
        self._known = {image: each for image, each in stored.get("images", {}).items() if image in self._images}
        self._unfinished: str = stored.get("unfinished", "")

    def outdated(self, name: str | None, proposed: Mapping[str, bytes | None]) -> list[str]:
        """Return the images that will have other rules than the host for this module, or rules that it has dropped."""
        wanted = self._host_rules(proposed)
        found = []
        for image in self._images:
            try:
                held = self._contents(image)
            except KeelError:
                if name in wanted:  # A config with no rules does not fail for an image that cannot be read.
                    raise
                continue
            differing = {each for each in held.modules if held.rules.get(each) != wanted.get(each)}
            if any(name in (None, each) or each not in wanted for each in differing) or image == self._unfinished:
                found.append(image)
        return found

    def is_as_booted(self, name: str) -> bool:
        """Return whether the running kernel was booted with today's rules for the module, if its image has it."""
        running = [image for image, version in self._images.items() if version == modprobe.release(self._root)]
        holding = [image for image in running if name in self._contents(image).modules]
        began, outdated = boot.began(self._root), self.outdated(name, {})
        return all(image not in outdated and self._file(image).stat().st_mtime < began for image in holding)

    def rebuild(self, images: list[str]) -> str:
        """Rebuild the images, or return what the user has to do instead."""
        if images and (obstacle := self._obstacle()):
            command = self._generator.by_hand.format(self._images[images[0]])
            return f"{images[0]} has other rules than modprobe.d, and {obstacle}. Run {command} on the node."
        for image in images:
            if not self._report.check:
                with files.explained("write", image):
                    self._replace(image)
            self._report.add(f"rebuild {image}\n", restart=False)
        return ""

    def _obstacle(self) -> str:
        if self._generator is not _INITRAMFS_TOOLS:
            return f"Keel does not rebuild an initramfs of {self._generator.package}"
        settings = paths.read_text(self._root, "/etc/initramfs-tools/update-initramfs.conf") or ""
        if re.search(r"""^\s*update_initramfs=["']?no\b""", settings, re.MULTILINE):
            return "update-initramfs.conf has update_initramfs=no"
        return "/boot is read-only" if os.statvfs(self._file("/boot")).f_flag & os.ST_RDONLY else ""

    def _replace(self, image: str) -> None:
        """Build, check and sync a new image, and then rename it. update-initramfs would do the rename first."""
        version, target, candidate = self._images[image], self._file(image), self._file(_CANDIDATE)
        try:
            candidate.unlink(missing_ok=True)
            candidate.touch(0o600)
            self._run("mkinitramfs", "-o", _CANDIDATE, version)
            built = self._read(_CANDIDATE)
            self._require_fit(image, built)
            secret = any(not self._file(path).stat().st_mode & 0o004 for path in self._own_files())
            with contextlib.suppress(PermissionError):  # FAT has no modes.
                candidate.chmod(target.stat().st_mode & (0o700 if secret else 0o777))
            self._run("sync", "-f", _CANDIDATE)
            self._save(unfinished=image)
            candidate.replace(target)
        finally:
            candidate.unlink(missing_ok=True)
        self._run("sync", "-f", image)  # GRUB does not replay a journal.
        self._known[image] = {"stamp": self._stamp(image), **vars(built)}
        if paths.is_directory(self._root, _HOOKS):  # These copy the image to where another boot loader reads it.
            self._run("run-parts", f"--arg={version}", f"--arg={image}", _HOOKS)
        self._save(unfinished="")

    def _require_fit(self, image: str, built: _Contents) -> None:
        wanted = self._host_rules({})
        lost = sorted(set(self._contents(image).modules) - set(built.modules))
        if needed := [name for name in lost if boot.mount_that_needs(self._root, name)]:
            fault = f"lacks {needed[0]}, which the node needs to boot"
        elif stale := [name for name in built.modules if built.rules.get(name) != wanted.get(name)]:
            fault = f"lacks the rules for {stale[0]}"
        else:
            return
        message = f"A new initramfs {fault}, so {image} stays as it is. Check /etc/initramfs-tools on the node."
        raise KeelError(reason="InitramfsNotRebuilt", message=message)

    def _contents(self, image: str) -> _Contents:
        stamp = self._stamp(image)
        if self._known.get(image, {}).get("stamp") != stamp:
            self._known[image] = {"stamp": stamp, **vars(self._read(image))}
            with contextlib.suppress(KeelError):
                self._save(unfinished=self._unfinished)
        return _Contents(self._known[image]["modules"], self._known[image]["rules"])

    def _read(self, image: str) -> _Contents:
        listed = self._run(self._generator.lister, image).split()
        modules = sorted({modprobe.name_of(word) for word in listed if re.search(r"\.ko(\.\w+)?$", word)})
        if not any(f"{modprobe.RULES}/" in word and dropins.owner(word) for word in listed):
            return _Contents(modules, {})
        with programs.scratch_directory(self._root, _SCRATCH) as scratch:
            inside = f"/{Path(scratch).relative_to(self._root)}"
            self._run(*(word.format(image=image) for word in self._generator.unpacker), directory=inside)
            # An image with microcode in front of it is unpacked one directory further down.
            copies = [
                file for level in ("", "*/") for file in Path(scratch).glob(f"{level}etc/{modprobe.RULES}/*.conf")
            ]
            own = {file.name: file.read_bytes() for file in copies if dropins.owner(file.name)}
        return _Contents(modules, _rules(own))

    def _host_rules(self, proposed: Mapping[str, bytes | None]) -> dict[str, str]:
        found = {path: files.read(self._root, path) for path in self._own_files()} if self._images else {}
        return _rules({os.path.basename(path): content or b"" for path, content in {**found, **proposed}.items()})

    def _own_files(self) -> Iterator[str]:
        return filter(dropins.owner, dropins.all_files(self._root, modprobe.RULES))

    def _save(self, *, unfinished: str) -> None:
        self._unfinished = unfinished
        if not self._report.check:
            records.save(self._root, *_RECORD, images=self._known, unfinished=unfinished)

    def _stamp(self, image: str) -> list[int]:
        found = self._file(image).stat()
        return [found.st_size, found.st_mtime_ns]

    def _file(self, path: str) -> Path:
        return paths.resolve(self._root, path)

    def _run(self, *words: str, directory: str = "/") -> str:
        reason, package = "InitramfsNotRebuilt", self._generator.package
        done = programs.run(self._root, *words, package=package, reason=reason, directory=directory)
        if done.returncode:
            message = f"{' '.join(words)} failed: {programs.complaint(done)}. Fix that on the node; Keel tries again."
            raise KeelError(reason=reason, message=message)
        return done.stdout


def _images(root: Path) -> dict[str, str]:
    """Return each image's kernel version. Arch names an image for its package, and not for a version."""
    running, found = _in_order(modprobe.release(root)), {}
    for file in sorted(paths.resolve(root, "/boot").glob("init*")):
        if (match := _IMAGE.fullmatch(file.name)) and file.is_file():
            version = match[match.lastindex or 0]
            installed = paths.is_directory(root, f"/lib/modules/{version}")
            if (installed and _in_order(version) >= running) or re.fullmatch(r"linux(?!.*fallback)[\w-]*", version):
                found[f"/boot/{file.name}"] = version
    return found


def _in_order(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _rules(contents: Mapping[str, bytes]) -> dict[str, str]:
    """Return a digest of each module's lines, whichever config gives them, so that a rename needs no new image."""
    by_module: dict[str, set[str]] = {}
    for line in dropins.lines(b"\n".join(contents.values()).decode(errors="replace")):
        if len(words := line.split()) > 1:
            by_module.setdefault(modprobe.canonical(words[1]), set()).add(line)
    return {name: revert_notes.digest("\n".join(sorted(lines))) for name, lines in by_module.items()}
