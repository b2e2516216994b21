"""The arguments of Ansible's dnf modules, as options of dnf."""

from dataclasses import dataclass

from keel.builtin.package.stock.task import Task


@dataclass(frozen=True, kw_only=True)
class DnfTask(Task):
    list: str = ""
    autoremove: bool = False
    update_only: bool = False
    security: bool = False
    bugfix: bool = False
    allowerasing: bool = False
    skip_broken: bool = False
    best: bool | None = None
    nobest: bool | None = None
    enablerepo: tuple[str, ...] = ()
    disablerepo: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    disable_excludes: str = ""
    disable_gpg_check: bool = False
    enable_plugin: tuple[str, ...] = ()
    disable_plugin: tuple[str, ...] = ()
    cacheonly: bool = False
    conf_file: str = ""
    releasever: str = ""
    sslverify: bool = True
    validate_certs: bool = True


def of(task: DnfTask, *, newer: bool) -> list[str]:
    """Return the options for dnf 4, or for dnf 5 if `newer`."""
    best = task.best if task.nobest is None else not task.nobest
    settings = {"clean_requirements_on_remove": task.autoremove, "localpkg_gpgcheck": not task.disable_gpg_check}
    settings |= {} if best is None else {"best": best}
    settings |= {} if task.sslverify else {"sslverify": False}
    if task.skip_broken:
        settings |= {"skip_broken": True, "skip_unavailable": True} if newer else {"strict": False}
    values = {
        "--config": [task.conf_file],
        "--releasever": [task.releasever],
        "--exclude": task.exclude,
        "--enableplugin": task.enable_plugin,
        "--disableplugin": task.disable_plugin,
        "--setopt=disable_excludes" if newer else "--disableexcludes": [
            "*" if newer and task.disable_excludes == "all" else task.disable_excludes
        ],
    }
    return [
        *(f"--setopt={name}={int(value)}" for name, value in settings.items()),
        *(f"{option}={value}" for option, given in values.items() for value in given if value),
        *(["--nogpgcheck"] if task.disable_gpg_check else []),
        *(["--cacheonly"] if task.cacheonly else []),
    ]
