"""Reading the kernel's command line and GRUB's menu."""

import shlex
from pathlib import Path

import pytest

from keel.boot import cmdline, custom, grub, loaders, machine, script
from keel.boot.menu import Menu
from keel.errors import KeelError
from tests.bed.grub import NEW, OLD

# The shape of an entry in Ubuntu's cloud images.
UBUNTU = """
function gfxmode { set gfxpayload="${1}"; }
menuentry 'Ubuntu' --class ubuntu $menuentry_id_option 'gnulinux-simple-1' {
  recordfail
  savedefault
  gfxmode $linux_gfx_mode
  if [ x$grub_platform = xxen ]; then insmod xzio; fi # A comment's quote.
  if [ "${initrdfail}" = 1 ]; then
    linux /vmlinuz-6.8.0-1-aws root=PARTUUID=1 ro $vt_handoff -- single
    initrd /microcode.cpio /initrd.img-6.8.0-1-aws
  else
    linux /vmlinuz-6.8.0-1-aws root=PARTUUID=1 ro $vt_handoff panic=-1
  fi
  initrdfail
}
"""


@pytest.mark.parametrize(
    ("text", "words", "trial"),
    [
        pytest.param('BOOT_IMAGE=/k "acpi_osi=Windows 2020" a\n', ["acpi_osi=Windows 2020", "a"], "", id="space"),
        pytest.param(
            r"BOOT_IMAGE=/k a=\"b\" c=\'d e=\\ m=4G$4G", ['a="b"', "c='d", "e=\\", "m=4G$4G"], "", id="escapes"
        ),
        pytest.param("built=in BOOT_IMAGE=/k a", ["a"], "", id="built-in"),
        pytest.param("BOOT_IMAGE=/k panic=0 keel.trial=7 panic=10", ["panic=0"], "7", id="trial"),
        pytest.param("BOOT_IMAGE=/k a keel.trial=7 panic=10 -- b", ["a", "--", "b"], "7", id="trial-and-init"),
    ],
)
def test_a_command_line_gives_back_the_words_of_its_entry(text, words, trial):
    assert cmdline.parse(text) == cmdline.Booted("/k", tuple(words), trial)
    assert script.parse(" ".join(["linux", *map(script.quote, words)]))[0].values == words


@pytest.mark.parametrize(
    ("present", "absent", "line", "fault"),
    [
        ("a-b=c-d", "", "x a_b=c-d", ""),
        ("a=c-d", "", "a=c_d", "lacks a=c-d"),
        ("a=1", "", "a=8 a=1", "has a=8 a=1 in place of a=1"),
        ("a b", "", "b x a", "has b a in place of a b"),
        ("a a", "", "a", "has a in place of a a"),
        ("a", "", "-- a", "lacks a"),
        ("", "a", "ab a=1", "has a=1"),
        ("", "a=1", "a a=12 -- a=1", ""),
    ],
)
def test_present_is_judged_in_order_and_absent_by_name_or_value(present, absent, line, fault):
    assert cmdline.Wanted(tuple(present.split()), tuple(absent.split())).fault(line.split()) == fault


def test_the_default_entry_is_found_as_grub_default_names_it(new_host):
    host = new_host({f"boot/vmlinuz-{NEW}": f"kernel {NEW}", f"boot/initrd.img-{NEW}": "initrd"})
    generated = host.read("boot/grub/grub.cfg")
    ids = [shlex.split(line)[-2] for line in generated.splitlines() if line.lstrip().startswith(("menuentry ", "subm"))]
    by_title = f"Advanced options for GNU/Linux>GNU/Linux, with Linux {OLD}"
    assert generated.count('set default="0"') == 1
    cases = {
        "0": NEW,
        "1": NEW,
        "1>2": OLD,
        "1>9": NEW,
        "7": NEW,
        "gone": NEW,
        by_title: OLD,
        f"{ids[1]}>{ids[4]}": OLD,
    }
    found = {}
    for choice in cases:
        host.write("boot/grub/grub.cfg", generated.replace('set default="0"', f'set default="{choice}"'))
        found[choice] = grub.default_kernel(host.root)
    assert found == cases

    host.write("etc/default/grub.d/saved.cfg", "GRUB_DEFAULT=saved\n")
    host.update_grub()
    assert grub.default_kernel(host.root) == NEW
    host.run("grub-editenv", "/boot/grub/grubenv", "set", f"saved_entry={by_title}", "next_entry=0")
    assert grub.default_kernel(host.root) == OLD
    host.write(custom.PATH, "menuentry mine { linux /boot/vmlinuz-5.0 }\ndefault=mine\n")
    assert grub.default_kernel(host.root) == "5.0"


def test_a_copy_of_ubuntus_entry_has_the_initrd_and_none_of_its_retries():
    entry = Menu(UBUNTU).default()

    copy = Menu(custom.trial(entry, "7", ["keel.trial=7"])).default()

    assert copy.linux.source == "linux /vmlinuz-6.8.0-1-aws root=PARTUUID=1 ro $vt_handoff keel.trial=7 -- single"
    assert copy.initrds == ["/microcode.cpio", "/initrd.img-6.8.0-1-aws"]
    assert [each.command for each in copy.body] == ["gfxmode", "if", "if", "reboot"]
    assert entry.gives(["root=PARTUUID=1", "ro", "vt.handoff=7", "panic=-1"])
    assert not entry.gives(["root=PARTUUID=1", "ro", "quiet"])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "its menu is empty"),
        ("menuentry Xen { multiboot /xen.gz }", '"Xen", does not boot Linux'),
        ("menuentry a {\n linux /k\n", "the { on line 1 is not closed"),
        ("menuentry 'a { linux /k }", "line 1 has a quote"),
        ("if a; then menuentry a { linux /k }; fi; menuentry b { linux /k }; set default=1", "decided only at boot"),
    ],
)
def test_a_menu_that_leaves_doubt_is_refused(text, fault):
    with pytest.raises(ValueError, match=fault):
        Menu(text).default()


DEBIAN = {"usr/sbin/update-grub": "", "usr/sbin/grub-mkconfig": ""}
LOADER_INFO = "sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({}, "no boot loader"),
        ({"boot/grub2/grub.cfg": "", "boot/loader/entries/a.conf": ""}, "BLS"),
        (DEBIAN | {"boot/grub/grub.cfg": "insmod blscfg\nblscfg\n"}, "BLS"),
        ({"efi/loader/entries/a.conf": ""}, "systemd-boot"),
        (DEBIAN | {LOADER_INFO: "\6\0\0\0" + "\0".join("systemd-boot 252")}, "systemd-boot"),
        ({"run/ostree-booted": "", "boot/grub2/grub.cfg": ""}, "rpm-ostree"),
        ({"usr/lib/os-release": "NAME=x\nID=flatcar\n"}, "Flatcar"),
    ],
)
def test_another_boot_loader_is_refused_by_name(tmp_path, files, named):
    for path, text in files.items():
        machine.write(tmp_path, path, text)
    with pytest.raises(KeelError, match=named) as caught:
        loaders.require_grub(tmp_path)
    assert (caught.value.reason, grub.default_kernel(tmp_path)) == ("UnsupportedBootloader", None)


def test_only_a_whole_machine_has_its_file_system_frozen(host, systemd_host):
    (host.root / "proc/1/ns/pid").symlink_to("/proc/1/ns/pid")
    for root in (host.root, Path(f"/proc/{systemd_host.pid}/root")):
        assert (machine.is_booted(root), machine.owns_the_kernel(root)) == (True, False)
