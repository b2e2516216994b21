"""A host as Keel leaves it, made in seconds where a thousand runs of Ansible take minutes. Never timed."""

from datetime import timedelta

from keel.api.v1 import nodeconfig
from keel.engine.request import EnsureResult
from keel.facts.snapshot import Facts
from keel.reconcile import local
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.settings import Settings
from keel.registry import catalog
from keel.state import directory as state_directory
from tests import samples
from tests.bench import files


class _NothingToDo:
    """Answers as Ansible does for a file that is right."""

    def wait_for_orphans(self, owner, cancelled):
        pass

    def timed_out_modules(self):
        return {}

    def ensure(self, request, cancelled):
        return EnsureResult(ok=True, changed=False)


def converge(root, wanted):
    files.write(root, wanted)
    configs = [nodeconfig.parse(samples.nodeconfig(name, params=files.params(name, wanted[name]))) for name in wanted]
    settings = Settings(root, state_directory.directory(root, None), timedelta(minutes=1))
    source = local.LocalSource(Facts(), on_start=lambda _: None, on_outcome=lambda _: None)
    Reconciler(settings, catalog.load(()), _NothingToDo(), lambda: False).run_pass(local.candidates(configs), source)
