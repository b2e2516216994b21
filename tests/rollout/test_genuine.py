"""A new node runs a completed revision only if it follows from the spec that the admission policy verified."""

import json

import pytest

from keel.agent.rollout import completed
from keel.api.effective.config import EffectiveConfig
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
    def site(**edits):
        return EffectiveConfig(spec=KeelConfigSpec.model_validate(SITE | edits))

    spec = site().parse({"metadata": {"name": "a"}, "spec": WRITTEN}).spec
    config = json.loads(spec.model_dump_json(by_alias=True, exclude_defaults=True)) | forged
    common = {"config_uid": "u", "revision": "r", "generation": 1, "completed_at": "2020-01-01T00:00:00Z"}
    stored = CompletedRevisionSpec(**common, config=config, config_spec=WRITTEN)

    assert completed.is_genuine(ConfigRef("default", "a"), stored, site(**site_now)) == genuine
