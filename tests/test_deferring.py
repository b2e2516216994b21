import importlib
import sys

import pytest

from keel import deferring


@pytest.fixture
def name(tmp_path, monkeypatch):
    (tmp_path / "seldom_used.py").write_text("ANSWER = object()")
    monkeypatch.syspath_prepend(tmp_path)
    yield "seldom_used"
    sys.modules.pop("seldom_used", None)


def test_a_module_is_loaded_when_it_is_first_used(name):
    with deferring.deferred(name):
        held = importlib.import_module(name)
    assert name not in sys.modules
    assert held.ANSWER is sys.modules[name].ANSWER


def test_a_module_that_is_used_at_once_stays_loaded(name):
    with deferring.deferred(name):
        answer = importlib.import_module(name).ANSWER
    assert sys.modules[name].ANSWER is answer


def test_a_module_that_is_already_loaded_is_left_alone(name):
    loaded = importlib.import_module(name)
    with deferring.deferred(name):
        assert importlib.import_module(name) is loaded
    assert sys.modules[name] is loaded
