"""A new node runs a completed revision only if it follows from the spec that the admission policy verified."""

import json

import pytest

from keel.agent.rollout import completed
from keel.api.effective.config import EffectiveConfig, EffectiveSpec
from keel.api.v1 import revision
from keel.api.v1.keelconfig import KeelConfigSpec
from keel.api.v1.nodeadmission import CompletedRevisionSpec
from keel.api.v1.nodeconfig import ConfigRef

WRITTEN = {"type": "download", "params": {"url": "https://a.test/x", "path": "/{{ .Context.p }}"}, "rollout": {}}
SITE = {
    "specPatch": {"services": ["a"]},
    "defaultContexts": [{"name": "site"}],
    "defaultInterval": "1h",
    "packageRedirects": [{"oldPrefix": "https://a.test", "newPrefix": "https://b.test"}],
}
VARS = {"vars": {"list": [1, 1.0, None, {"on": True}], "empty": {}}}
STEPS = {"steps": [{"name": "a", "type": "mine", **VARS}, {"name": "b", "type": "file"}], "rollout": {"soak": "1m"}}
BUNDLED = {"type": "mine", "source": {"url": "https://a.test/b.tar", "sha256": "0" * 64}, **VARS}
REF = ConfigRef("default", "a", "u")


def site(**edits):
    return EffectiveConfig(spec=KeelConfigSpec.model_validate(SITE | edits))


def parsed(written, **edits):
    return site(**edits).parse({"metadata": {"name": "a"}, "spec": written})


def as_stored(written):
    spec = parsed(written).spec
    return CompletedRevisionSpec(
        config_uid=REF.uid,
        revision=revision.of(REF.uid, spec, ()),
        generation=1,
        completed_at="2020-01-01T00:00:00Z",
        config=json.loads(spec.model_dump_json(by_alias=True, exclude_defaults=True)),
        config_spec=written,
    )


@pytest.mark.parametrize(
    ("forged", "site_now", "genuine"),
    [
        pytest.param({}, {}, True, id="as-stored"),
        pytest.param({}, {"defaultInterval": "2h"}, True, id="interval-edited"),
        pytest.param({}, {"specPatch": None}, False, id="patch-edited"),
        pytest.param({"type": "script"}, {}, False, id="type"),
        pytest.param({"healthCheck": {"command": "true"}}, {}, False, id="added-field"),
        pytest.param({"fromSite": {}}, {}, False, id="redirects"),
    ],
)
def test_the_effective_spec_is_derived_again(forged, site_now, genuine):
    stored = as_stored(WRITTEN)
    stored = stored.model_copy(update={"config": stored.config | forged})

    assert completed.is_genuine(REF, stored, site(**site_now)) == genuine


@pytest.mark.parametrize("written", [WRITTEN, STEPS, BUNDLED], ids=["type", "steps", "source"])
def test_a_spec_that_fits_only_once_is_derived_while_that_gives_its_revision(written):
    stored = as_stored(written)
    assert completed.is_genuine(REF, stored, site())
    stored = stored.model_copy(update={"config": {}})

    assert completed.spec_of(REF, stored, site()) == parsed(written).spec
    assert completed.is_genuine(REF, stored, site())
    assert completed.spec_of(REF, stored, site(specPatch={"services": ["b"]})) is None
    assert completed.spec_of(REF, stored, None) is None


@pytest.mark.parametrize(("roles", "stored_roles", "needs"), [(["db"], [], 0), ([], ["db"], 1)])
def test_the_cluster_s_roles_come_from_the_keelconfigs_alone(roles, stored_roles, needs):
    written = WRITTEN | {"dependsOn": [{"role": "db"}]}
    spec = EffectiveSpec.model_validate(as_stored(written).config).model_copy(update={"outside_roles": stored_roles})

    assert len(completed.with_spec(parsed(written, clusterRoles=roles), spec).spec.needs) == needs
