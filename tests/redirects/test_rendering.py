"""What a redirect makes of a rendered config."""

import json

import pytest
import yaml

from keel.api.access import DIRECT, Access
from keel.api.v1.revision import InputVersion
from keel.engine.request import EnsureResult
from keel.engine.runner import Engine
from keel.errors import InputError
from keel.facts.snapshot import Facts
from keel.registry import catalog
from tests import samples
from tests.cli import running
from tests.keelconfig.effective import keelconfig
from tests.redirects import redirected
from tests.redirects.redirected import LOGIN, VENDOR

MIRROR = "https://mirror.example.invalid/v/"
TO_MIRROR = {"oldPrefix": VENDOR, "newPrefix": MIRROR}
OWN_KEY, MIRRORS_KEY = (f"-----BEGIN PGP PUBLIC KEY BLOCK-----\n{name}\n" for name in ("own", "mirror"))
WITH_LOGIN = VENDOR.replace("//", "//me:mine@")
SECRET = {"name": "s"}
PEM = "-----BEGIN CERTIFICATE-----\nhunter2"


@pytest.fixture(scope="module")
def redirect_config():
    registry = catalog.load(())

    def rendered(config, *redirects, drop_key=False, inputs=(), **secrets):
        effective = redirected.combine(*redirects).parse(config)
        return samples.only_step(
            effective, registry, Facts(), inputs + redirected.secrets(**secrets), drop_key=drop_key
        )

    return rendered


@pytest.mark.parametrize(
    ("url", "redirects", "result"),
    [
        pytest.param(f"{VENDOR}a", [TO_MIRROR, {"oldPrefix": f"{VENDOR}a"}], f"{MIRROR}a", id="first-match"),
        pytest.param(f"{VENDOR}a", [{"oldPrefix": f"{VENDOR}a"}, TO_MIRROR], f"{VENDOR}a", id="no-new-prefix"),
        pytest.param(f"{VENDOR}a", [TO_MIRROR, {"oldPrefix": MIRROR, "newPrefix": VENDOR}], f"{MIRROR}a", id="once"),
        pytest.param(f'{{{{ "{VENDOR}" }}}}a', [TO_MIRROR], f"{MIRROR}a", id="as-rendered"),
        pytest.param(f"{MIRROR}a", [TO_MIRROR], f"{MIRROR}a", id="no-match"),
        pytest.param(f"{WITH_LOGIN}a", [TO_MIRROR], f"{MIRROR}a", id="login-stays-behind"),
        pytest.param(WITH_LOGIN.replace("mine", '{{ "x" }}'), [TO_MIRROR], MIRROR, id="rendered-login"),
        pytest.param(
            WITH_LOGIN, [{"oldPrefix": "https://", "newPrefix": MIRROR}], MIRROR + VENDOR[8:], id="not-in-path"
        ),
        pytest.param(WITH_LOGIN, [{"oldPrefix": VENDOR}], WITH_LOGIN, id="same-server-keeps-its-login"),
        pytest.param(WITH_LOGIN, [{"oldPrefix": VENDOR, "secretRef": SECRET}], VENDOR, id="secret-replaces-login"),
    ],
)
def test_the_first_match_rewrites_the_url(redirect_config, url, redirects, result):
    rendered = redirect_config(redirected.download(url), *redirects, s=LOGIN)
    assert (rendered.params["url"], rendered.variables["url"]) == (result, result)


def test_a_redirect_that_does_not_match_lends_nothing_and_needs_no_secret(redirect_config):
    other = {"oldPrefix": f"{VENDOR}other/", "secretRef": SECRET, "insecure": True}
    config = redirected.download(VENDOR + '{{ "tool" }}')
    assert (
        redirect_config(config, other, TO_MIRROR).redirect
        == redirect_config(config, other, TO_MIRROR, s=LOGIN).redirect
        == DIRECT
    )


def test_secrets_reach_the_role_and_nothing_that_is_shown_or_stored(redirect_config):
    redirect = TO_MIRROR | {"secretRef": SECRET, "timeout": "1m30s"}
    first, second = (
        redirect_config(redirected.download(), redirect, s=LOGIN | {"password": f"hunter{n}\n"}) for n in (2, 3)
    )
    given = Access.decode(first.role_variables["keel_redirect"])
    assert given == Access(username="mirror-user", password="hunter2", timeout=90)
    assert (first.sensitive, first.params_digest) == (False, second.params_digest)
    assert "hunter2" not in repr(first)


@pytest.mark.parametrize(
    ("redirect", "drop_key", "shown", "from_secret"),
    [
        pytest.param(TO_MIRROR, False, OWN_KEY, "", id="stays"),
        pytest.param(TO_MIRROR, True, None, "", id="dropped"),
        pytest.param({"oldPrefix": MIRROR}, True, OWN_KEY, "", id="not-redirected"),
        pytest.param(TO_MIRROR | {"verify": {"key": MIRRORS_KEY}}, True, MIRRORS_KEY, "", id="replaced"),
        pytest.param(TO_MIRROR | {"verify": {"secretRef": SECRET}}, False, "(hidden)", MIRRORS_KEY, id="secret"),
    ],
)
def test_only_verify_or_the_flag_touches_the_key(redirect_config, redirect, drop_key, shown, from_secret):
    rendered = redirect_config(redirected.repository(key=OWN_KEY), redirect, drop_key=drop_key, s={"key": MIRRORS_KEY})
    assert (rendered.params.get("key"), rendered.redirect.signing_key) == (shown, from_secret)
    assert rendered.variables.get("key") == (None if from_secret else shown)


def test_a_download_keeps_its_checksum(redirect_config):
    config = redirected.download()
    rendered = redirect_config(config, TO_MIRROR | {"verify": {"secretRef": SECRET}}, drop_key=True)
    assert rendered.variables == config["spec"]["params"] | {"url": f"{MIRROR}tool"}


@pytest.mark.parametrize(
    ("settings", "data", "reason", "said"),
    [
        ({"secretRef": {"name": "gone"}}, {}, "SourceNotFound", "Secret keel/gone"),
        ({"secretRef": SECRET}, {"token": "hunter2"}, "KeyNotFound", "no bearerToken"),
        ({"secretRef": SECRET}, {"password": "hunter2"}, "KeyNotFound", "no username"),
        ({"secretRef": SECRET}, LOGIN | {"bearerToken": "hunter2"}, "InvalidRedirect", "both"),
        ({"secretRef": SECRET}, LOGIN | {"password": "hunter2\ngpgcheck=0"}, "InvalidRedirect", "line break"),
        ({"secretRef": SECRET}, LOGIN | {"username": "hunter2:"}, "InvalidRedirect", "colon"),
        ({"secretRef": SECRET}, {"bearerToken": "Bearer hunter2"}, "InvalidRedirect", "token alone"),
        ({"certSecretRef": SECRET}, {}, "KeyNotFound", "no ca.crt"),
        ({"certSecretRef": SECRET}, {"tls.crt": PEM}, "KeyNotFound", "no tls.key"),
        ({"certSecretRef": SECRET}, {"ca.crt": "hunter2"}, "InvalidRedirect", "no certificate"),
        ({"proxySecretRef": SECRET}, LOGIN, "KeyNotFound", "no address"),
        ({"proxySecretRef": SECRET}, {"address": 'http://hunter2";'}, "InvalidRedirect", "no proxy's URL"),
        ({"proxySecretRef": SECRET}, {"address": "http://a:hunter2@b"}, "InvalidRedirect", "has a login"),
        ({"verify": {"secretRef": SECRET}}, {"key": "hunter2"}, "InvalidRedirect", "no public key"),
        ({"verify": {"key": " "}}, {}, "InvalidRedirect", "verify.key is empty"),
        ({"verify": {"key": "hunter2"}}, {}, "InvalidRedirect", "not an armored public key"),
        ({"newPrefix": "ftp://a:hunter2@b/"}, {}, "InvalidRedirect", "not one http"),
        ({"newPrefix": "https://mirror.example.invalid"}, {}, "InvalidRedirect", "End both prefixes"),
    ],
)
def test_a_fault_names_the_redirect_and_quotes_no_value(redirect_config, settings, data, reason, said):
    with pytest.raises(InputError) as raised:
        redirect_config(redirected.repository(), TO_MIRROR | settings, s=data)
    message = raised.value.message
    assert (raised.value.reason, said in message, VENDOR in message, "hunter2" in message) == (
        reason,
        True,
        True,
        False,
    )


def test_a_url_from_a_secret_is_redirected_and_stays_sensitive(redirect_config):
    spec = {"valuesFrom": [{"name": "url", "secretKeyRef": {"name": "own", "key": "url"}}]}
    own = InputVersion("Secret", "own", "uid", "1", {"url": f"{WITH_LOGIN}a".encode()})
    rendered = redirect_config(redirected.download("{{ .Values.url }}", spec), TO_MIRROR, inputs=(own,))
    assert (rendered.variables["url"], rendered.sensitive) == (f"{MIRROR}a", True)


def test_keel_render_shows_the_mirror_and_heeds_the_flag(tmp_path, monkeypatch):
    documents = keelconfig(packageRedirects=[TO_MIRROR]), redirected.repository(key=OWN_KEY)
    file = running.save(tmp_path, *map(yaml.safe_dump, documents))

    def params(*flags):
        return json.loads(running.keel_here("render", "-f", file, "-ojson", *flags).stdout)[0]["params"]

    assert (params()["url"], params()["key"]) == (f"{MIRROR}apt", OWN_KEY)
    assert "key" not in params("--allow-redirect-verify-drop")
    monkeypatch.setenv("KEEL_ALLOW_REDIRECT_VERIFY_DROP", "true")
    assert "key" not in params()


@pytest.mark.parametrize(("flags", "sees_a_key"), [((), True), (("--allow-redirect-verify-drop",), False)])
def test_keel_apply_heeds_the_flag(tmp_path, monkeypatch, flags, sees_a_key):
    requests = []

    def ensure(_, request, cancelled):
        requests.append(request)
        return EnsureResult(ok=True, changed=False)

    monkeypatch.setattr(Engine, "ensure", ensure)
    documents = keelconfig(packageRedirects=[TO_MIRROR]), redirected.repository(key=OWN_KEY)
    file = running.save(tmp_path, *map(yaml.safe_dump, documents))
    with running.logging_restored():
        assert running.keel_here("apply", "-f", file, "--root", tmp_path, *flags).returncode == 0
    assert [("key" in each.variables) for each in requests] == [sees_a_key]


def test_a_removal_needs_no_login(redirect_config):
    rendered = redirect_config(redirected.repository(state="absent"), TO_MIRROR | {"secretRef": {"name": "gone"}})
    assert (rendered.params["state"], rendered.redirect.username) == ("absent", "")
