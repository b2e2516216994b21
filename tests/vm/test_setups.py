"""The parts of examples/setups that need a kernel or a disk, each applied twice."""

import json
import shlex

from tests.jobs import setups

LOOP = "/dev/loop0"


def converge(vm, *configs, **facts):
    vm.write("/run/facts.yaml", setups.facts(**facts))
    for reason in ("Changed", "Unchanged"):
        done = vm.apply(*configs, options=["--facts-file=/host/run/facts.yaml", "--always-run"])
        assert [each.reason for each in done.outcomes.values()] == [reason] * len(configs), done


def test_the_kernel_has_longhorns_modules_and_a_quarter_of_the_memory_as_huge_pages(vm):
    """The steps and guards that need no kernel run in tests/jobs."""
    longhorn, pages = setups.config("longhorn"), setups.config("huge-pages")
    longhorn["spec"]["steps"] = [setups.step(longhorn, "modules")]
    del pages["spec"]["healthCheck"], pages["spec"]["onFailureStrategy"], setups.step(pages, "pages")["services"]
    converge(vm, longhorn, pages, memory="256Mi", workload="database")
    assert vm.output("awk '/^Hugetlb/ {print $2}' /proc/meminfo") == str(64 * 1024)
    assert {"iscsi_tcp", "dm_crypt", "nfs"} <= set(vm.output("cut -d' ' -f1 /proc/modules").split())


def test_only_a_blank_data_disk_is_formatted(vm):
    config = json.loads(json.dumps(setups.config("data-disk")).replace(setups.DISK, LOOP))
    apply = f"sh -ec {shlex.quote(setups.step(config, 'file-system')['params']['apply'])}"
    vm.run(f"modprobe loop; truncate -s 8M /srv/disk; losetup {LOOP} /srv/disk")
    for fill in (f"mkswap -q {LOOP}", f"echo | dd of={LOOP} bs=1 seek={(5 << 20) + 7} conv=fsync"):
        refused = vm.run(
            f"{fill}; cp {LOOP} /srv/before; ! {apply} || exit; cmp {LOOP} /srv/before; blkdiscard -fz {LOOP}"
        )
        assert "is not blank" in refused.stderr

    converge(vm, config, disk="data")
    assert vm.output("findmnt -no SOURCE,FSTYPE -T /mnt/data/volumes").split() == [LOOP, "ext4"]
