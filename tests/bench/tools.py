"""`keel apply` and its peers, each as one process that is given the same files."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import yaml

from tests import samples
from tests.bench import files
from tests.bench.files import BenchError

BIN = Path(sys.executable).parent
_PATH = f"{BIN}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_NO_NETWORK = ["unshare", "--net", *(["--map-current-user"] if os.geteuid() else [])]


class Tool:
    """Keeps the files below `root`, and all else that it writes in `home`."""

    name = program = ""
    wrapper = ()

    def __init__(self, home):
        self.home = home
        self.root = home / "root"
        self.target = files.directory(self.root)
        self.environment = {"PATH": _PATH, "HOME": str(home), "TMPDIR": str(home), "LC_ALL": "C.UTF-8"}

    @classmethod
    def missing(cls):
        """Return why the tool cannot be measured here, if it cannot."""
        for program in (cls.program, *cls.wrapper[:1]):
            if not shutil.which(program, path=_PATH):
                return f"{program} is not installed"
        if cls.wrapper and subprocess.run([*cls.wrapper, "true"], capture_output=True, check=False).returncode:
            return "this user may not make a network namespace for it"
        return None

    def version(self):
        return self._run([*self.wrapper, self.program, "--version"]).splitlines()[0]

    def apply(self, wanted):
        """Return the seconds that the process took to leave these files."""
        argv = [*self.wrapper, self.program, *self.arguments(wanted)]
        started = time.perf_counter()
        self._run(argv)
        seconds = time.perf_counter() - started
        files.check(self.name, self.root, wanted)
        return seconds

    def confirm(self, wanted):
        """As `apply`, for files that are already right."""
        before = files.stamps(self.root)
        seconds = self.apply(wanted)
        if files.stamps(self.root) != before:
            raise BenchError(f"{self.name} rewrote files that were correct.")
        return seconds

    def peak_mebibytes(self, wanted):
        # A child of this process would start with this process's peak, so GNU time is the parent.
        report = self.home / "peak"
        self._run(["time", "--format=%M", f"--output={report}", *self.wrapper, self.program, *self.arguments(wanted)])
        return int(report.read_text()) / 1024

    def _write(self, name, text):
        path = self.home / name
        path.write_text(text)
        path.chmod(0o600)
        return str(path)

    def _run(self, argv):
        done = subprocess.run(
            argv, env=self.environment, cwd=self.home, input="", capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise BenchError(f"{self.name} exited with {done.returncode}:\n{(done.stdout + done.stderr)[-2000:]}")
        return done.stdout


class Keel(Tool):
    name, program = "Keel", "keel"

    def arguments(self, wanted):
        return ["apply", f"--root={self.root}", "-f", self._manifest(wanted)]

    def imports_of_validate(self):
        """Return the top-level packages that `keel validate` of one file loads."""
        listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
        script = f"{listing}; from keel.cli import main; main.main()"
        printed = self._run([sys.executable, "-c", script, "validate", "-f", self._manifest(files.wanted(1))])
        return {name.partition(".")[0] for name in printed.splitlines()[-1].split()}

    def _manifest(self, wanted):
        configs = [samples.nodeconfig(name, params=files.params(name, content)) for name, content in wanted.items()]
        return self._write("configs.yaml", yaml.dump_all(configs, Dumper=_BlockDumper))


class _BlockDumper(yaml.CSafeDumper):
    """Writes text of several lines as people do."""

    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


class Ansible(Tool):
    name = program = "ansible-playbook"

    def arguments(self, wanted):
        settings = (
            f"[defaults]\nlocal_tmp={self.home}/local\nremote_tmp={self.home}/remote\n"
            f"interpreter_python={sys.executable}\nno_target_syslog=true\n[connection]\npipelining=true\n"
        )
        self.environment["ANSIBLE_CONFIG"] = self._write("ansible.cfg", settings)
        play = {"hosts": "all", "connection": "local", "gather_facts": False, **self.work(wanted)}
        return ["--inventory=localhost,", self._write("play.yml", json.dumps([play]))]

    def work(self, wanted):
        tasks = [
            {"ansible.builtin.copy": {"dest": str(self.target / name), "content": content, "mode": files.MODE}}
            for name, content in wanted.items()
        ]
        return {"tasks": tasks}


class Puppet(Tool):
    name, program = "Puppet", "puppet"
    wrapper = _NO_NETWORK

    def __init__(self, home):
        super().__init__(home)
        self.environment["RUBYOPT"] = f"-r{shutil.copy(Path(__file__).with_name('no_metadata.rb'), home)}"

    def arguments(self, wanted):
        resources = [
            f"file {{ '{self.target / name}': content => '{content}', mode => '{files.MODE}' }}\n"
            for name, content in wanted.items()
        ]
        places = ("confdir", "codedir", "vardir", "logdir", "rundir", "ssldir", "publicdir")
        return [
            *("apply", "--certname=bench", *(f"--{place}={self.home / place}" for place in places)),
            self._write("site.pp", "".join(resources)),
        ]


class CFEngine(Tool):
    name, program = "CFEngine", "cf-agent"
    wrapper = _NO_NETWORK

    def __init__(self, home):
        super().__init__(home)
        work = home / "work"
        (work / "bin").mkdir(parents=True)
        (work / "bin/cf-promises").symlink_to(shutil.which("cf-promises", path=_PATH))
        self.environment["CFENGINE_TEST_OVERRIDE_WORKDIR"] = str(work)

    def arguments(self, wanted):
        promises = "".join(
            f'"{self.target / name}" create => "true", content => "{content}", perms => wanted;\n'
            for name, content in wanted.items()
        )
        policy = (
            f'body perms wanted {{ mode => "{files.MODE}"; rxdirs => "false"; }}\n'
            f"bundle agent main {{ files:\n{promises}}}\n"
        )
        return ["--no-lock", "--file", self._write("policy.cf", policy)]


PEERS = (Ansible, Puppet, CFEngine)
