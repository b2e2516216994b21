"""Passes in this process, through the real engine."""

import contextlib
import dataclasses
import functools
from datetime import timedelta

from keel.api.v1 import nodeconfig
from keel.facts.snapshot import Facts
from keel.reconcile import local
from keel.reconcile.reconciler import Reconciler
from keel.reconcile.settings import Settings
from keel.registry import catalog
from tests.engine import support as engines


class Passes(contextlib.AbstractContextManager):
    """Each call is a `keel apply`, but for sharing one engine and, as an agent does, one registry."""

    def __init__(self, root, *roles_paths, state_dir=None):
        root.mkdir(exist_ok=True)
        self.root, self.state_dir = root, state_dir or root.with_name(f"{root.name}-state")
        self.ansible_runs = 0
        self.after_role = lambda: None
        self._roles_paths = roles_paths
        self._engine = engines.new_engine(root, state_dir=self.state_dir, roles_paths=roles_paths)

    @functools.cached_property
    def _registry(self):
        return catalog.load(self._roles_paths)

    def restart(self):
        """Find the roles that were added since the first pass."""
        del self._registry

    def __exit__(self, *_):
        """The servers are shared with later tests."""

    def apply(self, *configs, reverting=(), inputs=(), effective=None, admissions=None, **settings):
        """`reverting` has the names of those that are deleted and held."""
        outcomes = []
        settings = Settings(self.root, self.state_dir, timedelta(minutes=2), **settings)
        reconciler = Reconciler(settings, self._registry, self, lambda: False, admissions)
        source = local.LocalSource(Facts(), lambda _: None, outcomes.append)
        candidates = local.candidates(list(map((effective or nodeconfig).parse, configs)), lambda _: inputs)
        reconciler.run_pass(
            [dataclasses.replace(each, reverting=each.ref.name in reverting) for each in candidates], source
        )
        return outcomes

    def revert(self, config, *others, **settings):
        """Return what came of undoing `config`, before any of the others, which stay, has run in this pass."""
        name = config["metadata"]["name"]
        return next(each for each in self.apply(config, *others, reverting=[name], **settings) if each.ref.name == name)

    def summary(self, config, **settings):
        """Return the result, whether it changed the host, and whether Ansible ran."""
        before = self.ansible_runs
        [outcome] = self.apply(config, **settings)
        assert outcome.from_footprint == (self.ansible_runs == before) or outcome.result == "error"
        return outcome.result, outcome.changed, self.ansible_runs > before

    def wait_for_orphans(self, owner, cancelled):
        self._engine.wait_for_orphans(owner, cancelled)

    def timed_out_modules(self):
        return self._engine.timed_out_modules()

    def ensure(self, request, cancelled):
        self.ansible_runs += 1
        result = self._engine.ensure(request, cancelled)
        self.after_role()
        return result
