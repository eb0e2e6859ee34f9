import ast
import re
from pathlib import Path

import pytest

from nephila.components import component_classes
from nephila.exceptions import UsageError
from nephila.middleware.retry import RetryMiddleware
from nephila.settings import Settings, default_settings
from nephila.settings.audit import remarks_on

DOCS = Path(__file__).parents[1] / "docs"
RETRY = "scrapy.downloadermiddlewares.retry.RetryMiddleware"


def test_a_higher_layer_wins_whenever_it_is_set():
    settings = Settings({"A": "typed"}, "cmdline")
    settings.update({"A": "project", "B": "project"})
    settings.set("B", "spider", "spider")
    assert (settings["A"], settings["B"], settings["C"]) == ("typed", "spider", None)
    assert settings.is_set("A") and not settings.is_set("RETRY_TIMES")


@pytest.mark.parametrize(
    ("getter", "text", "value"),
    [
        ("getbool", " FALSE", False),
        ("getbool", "1", True),
        ("getint", "3", 3),
        ("getfloat", "0.5", 0.5),
        ("getlist", "a,b", ["a", "b"]),
        ("getdict", '{"a": 1}', {"a": 1}),
        ("getdictorlist", "a,b", ["a", "b"]),
    ],
)
def test_typed_text_is_converted(getter, text, value):
    assert getattr(Settings({"X": text}), getter)("X") == value


@pytest.mark.parametrize("getter", ["getbool", "getint", "getfloat", "getdict", "getdictorlist"])
def test_a_bad_value_is_reported_with_its_name(getter):
    with pytest.raises(UsageError, match="MINE"):
        getattr(Settings({"MINE": "{oops"}), getter)("MINE")


def test_a_copy_shares_no_containers_and_a_frozen_one_refuses_changes():
    settings = Settings({"L": [[1]]})
    frozen = settings.frozencopy()
    settings["L"][0].append(2)
    settings["RETRY_HTTP_CODES"].clear()
    assert frozen["L"] == [[1]]
    assert 500 in Settings()["RETRY_HTTP_CODES"]
    with pytest.raises(TypeError):
        frozen["L"] = []


def test_built_ins_are_moved_and_switched_off_by_scrapys_paths():
    def classes(order):
        settings = Settings({"DOWNLOADER_MIDDLEWARES": {RETRY: order, "gone.Gone": None}})
        return component_classes(settings, "DOWNLOADER_MIDDLEWARES")

    assert classes(1)[0] is RetryMiddleware
    assert classes(1).count(RetryMiddleware) == 1
    assert RetryMiddleware not in classes(None)


def test_an_extension_that_nephila_lacks_is_named_and_passed_over(caplog):
    paths = ["scrapy.extensions.telnet.TelnetConsole", "scrapy.extensions.corestats.CoreStats"]
    settings = Settings({"EXTENSIONS": dict.fromkeys(paths, 1), "EXTENSIONS_BASE": {}})
    assert component_classes(settings, "EXTENSIONS") == []
    assert ["TelnetConsole" in message for message in caplog.messages] == [True]


def test_add_ons_edit_components_however_they_are_named():
    settings = Settings({"M": {RETRY: 5}})
    settings.setdefault_in_component_priority_dict("M", RetryMiddleware, 9)
    assert settings["M"] == {RETRY: 5}
    settings.replace_in_component_priority_dict("M", RetryMiddleware, int)
    assert settings["M"] == {int: 5}
    with pytest.raises(KeyError):
        settings.replace_in_component_priority_dict("M", RetryMiddleware, int)


def test_remarks_name_near_misses_and_what_is_ignored():
    mine = {"MONGO_URI": "x", "DOWNLOAD_DIR": "x", "TELNETCONSOLE_ENABLED": False}
    mine |= {"USER_AGENTS": ["a", "b"], "MAIL_TO": "x", "AWS_BUCKET": "x", "IMAGES_STORE_DIR": "x"}
    assert list(remarks_on(Settings(mine))) == []
    near, ignored = remarks_on(Settings({"DOWNLAOD_DELAY": 1, "MAIL_HOST": "x", "SCHEDULER": "x"}))
    assert near.endswith("did you mean DOWNLOAD_DELAY?")
    assert ignored.endswith("MAIL_HOST, SCHEDULER")


def test_the_reference_has_each_setting_once():
    text = (DOCS / "settings.md").read_text("utf-8")
    first_cells = " ".join(re.findall(r"^\|[^|]*", text, re.MULTILINE))
    assert sorted(re.findall(r"`([A-Z_]+)`", first_cells)) == sorted(Settings())


def test_the_defaults_in_the_reference_are_the_codes():
    text = (DOCS / "settings.md").read_text("utf-8")
    shown = dict(re.findall(r"^\| `([A-Z_]+)` \| `([^`]+)` \|", text, re.MULTILINE))
    assert "DOWNLOAD_DELAY" in shown
    assert {name: ast.literal_eval(value) for name, value in shown.items()} == {
        name: getattr(default_settings, name) for name in shown
    }
