"""keel validate and the real API server agree on a KeelConfig's maintenance block."""

import json

import pytest
from click.testing import CliRunner

from keel.cli.commands import validate
from tests.bed.controlplane import RequestError


def window(**fields):
    return {"windows": [{"start": "22:00", "duration": "6h", "timeZone": "Europe/Berlin"} | fields]}


@pytest.mark.parametrize(
    ("settings", "faulty_field"),
    [
        ({}, None),
        (window(days=["Sat"]) | {"budgets": [{"maxUnavailable": "10%"}, {"maxUnavailable": 0}], "soak": "0s"}, None),
        (window(timeZone="UTC", start="2:30"), None),
        *((window(timeZone=each), "timeZone") for each in ("Europe/Berlim", "Local", "+02:00", "", "../UTC", "Europe")),
        *((window(timeZone=each), "timeZone") for each in ("localtime", "posix/UTC", "right/UTC", "posixrules")),
        *((window(duration=each), "duration") for each in ("0s", "0", "-1h", "1d", "", "15m")),
        (window(duration="1h") | {"rebootTimeout": "1h"}, "duration"),
        (window(duration="10m") | {"rebootTimeout": "5m"}, None),
        *((window(start=each), "start") for each in ("24:00", "10pm", 1320)),
        (window(days=["Saturday"]), "days"),
        *(({"budgets": [{"maxUnavailable": each}]}, "maxUnavailable") for each in (-1, "101%", "1", 1.5)),
        ({"rebootTimeout": "0s"}, "rebootTimeout"),
        ({"drain": {"timeout": "0s"}}, "timeout"),
        ({"soak": "-1s"}, "soak"),
    ],
    ids=str,
)
def test_both_refuse_the_same_and_name_the_field(control_plane, settings, faulty_field):
    kind = {"apiVersion": "keel.tlspu.io/v1", "kind": "KeelConfig"}
    body = kind | {"metadata": {"name": "site"}, "spec": {"maintenance": settings}}
    done = CliRunner().invoke(validate.command, ["-f", "-"], input=json.dumps(body))
    refusal = ""
    try:
        control_plane.request("POST", "/apis/keel.tlspu.io/v1/namespaces/default/keelconfigs?dryRun=All", body)
    except RequestError as error:
        refusal = error.body["message"]
    assert (bool(done.exit_code), bool(refusal)) == (bool(faulty_field),) * 2, done.output + refusal
    assert not faulty_field or (faulty_field in done.output and faulty_field in refusal)
