from pathlib import Path

from keel.host import processes


def test_a_file_lands_on_a_disk_mounted_later_and_the_agent_pins_no_volume(namespace, new_agent, systemd_host):
    disk, volume = f"/mnt/{namespace}-disk", f"/mnt/{namespace}-volume"

    def mount(path):
        systemd_host.run("sh", "-c", f"mkdir {path} && mount -t tmpfs keel-test {path}")

    def holders():
        tables = (Path(f"/proc/{process.pid}/mountinfo") for process in processes.table())
        return [table for table in tables if volume in _read(table)]

    mount(volume)
    agent = new_agent(host=systemd_host).start()
    mount(disk)
    agent.create("late", params={"path": f"{disk}/file", "content": "text"})
    agent.wait_for_entry("late", lastResult="success")
    assert holders()

    systemd_host.run("umount", volume)

    assert holders() == []
    assert systemd_host.run("cat", f"{disk}/file").stdout == "text"
    assert not (systemd_host.root / disk[1:] / "file").exists()  # That is the directory below the mount.


def _read(path):
    try:
        return path.read_text()
    except OSError:
        return ""
