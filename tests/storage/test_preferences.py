import errno
import json
import os

import pytest

from tokenglass.chat.settings import ChatSettings
from tokenglass.engine.sampler import Sampling
from tokenglass.errors import TokenglassError
from tokenglass.storage.preferences import Preferences, load_preferences, save_preferences
from tokenglass.ui.widgets.theme import MAX_ZOOM, MIN_ZOOM, SCHEMES

POET = ChatSettings("Answer in verse. 🦙 \ud800", Sampling(1.2, 0.95, top_k=40), seed=0, max_tokens=200)


@pytest.fixture
def file(home):
    home.mkdir()
    return home / "settings.json"


def test_a_first_launch_has_the_defaults_and_writes_nothing(home):
    assert load_preferences() == (Preferences(), None)
    assert not home.exists()


@pytest.mark.parametrize("version", [None, 1.0])
def test_settings_that_another_program_saved_again_are_read(file, version):
    saved = {"version": version, "scheme": "dark", "zoom": None, "defaults": {"seed": 7.0, "sampling": {"top_k": 40.0}}}
    file.write_text(json.dumps(saved, indent=2), "utf-16", newline="\r\n")
    assert load_preferences() == (Preferences("dark", defaults=ChatSettings("", Sampling(top_k=40), 7)), None)


def test_every_preference_survives_a_restart():
    preferences = Preferences(
        "dark", 1.5, "AdnQyw==", "AAAA/w+A", "abc123", True, True, "a-model", POET, {"Poète": POET}
    )
    preferences.context_limit = 4096
    preferences.model, preferences.precision, preferences.device = "/Zoë 李/model", "int4", "webgpu:1"
    save_preferences(preferences)
    assert load_preferences() == (preferences, None)
    preferences.presets.clear()
    save_preferences(preferences)
    assert load_preferences()[0].presets == {}


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("zoom", [MIN_ZOOM, MAX_ZOOM])
def test_whatever_the_theme_offers_is_accepted(scheme, zoom):
    save_preferences(Preferences(scheme, zoom))
    assert load_preferences() == (Preferences(scheme, zoom), None)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scheme", ["dark"]),
        ("zoom", float("nan")),
        ("zoom", True),
        ("zoom", 40),
        ("geometry", "é"),
        ("layout", 5),
        ("last_chat", {}),
        ("token_view", "yes"),
        ("defaults", []),
        ("presets", "none"),
    ],
)
def test_a_bad_value_takes_its_default_and_is_named(file, name, value):
    file.write_text(json.dumps({"version": 1, name: value}))
    preferences, message = load_preferences()
    assert preferences == Preferences()
    assert message.endswith(f": {name}.")


def test_one_bad_number_costs_a_preset_nothing_else(file):
    preset = {"system": "Be brief.", "sampling": {"temperature": 99, "top_k": 5}}
    file.write_text(json.dumps({"version": 1, "scheme": "dark", "presets": {"Brief": preset}}))
    preferences, message = load_preferences()
    assert preferences == Preferences("dark", presets={"Brief": ChatSettings("Be brief.", Sampling(top_k=5))})
    assert "presets.Brief.sampling.temperature" in message


def test_unknown_keys_are_kept(file):
    file.write_text(json.dumps({"version": 1, "tour": {"lesson": 3}}))
    save_preferences(load_preferences()[0])
    assert json.loads(file.read_text())["tour"] == {"lesson": 3}


def test_each_damaged_file_is_set_aside_under_a_name_of_its_own(file):
    damaged = [b'{"version": 1, "zo', b"", b"\0\0\xff", b"[]", b'{"version": "one"}', b"[" * 100_000]
    for number, data in enumerate(damaged, 1):
        file.write_bytes(data)
        preferences, message = load_preferences()
        assert preferences == Preferences() and f"settings.damaged-{number}.json" in message
        save_preferences(preferences)
    assert [path.read_bytes() for path in sorted(file.parent.glob("*damaged*"))] == damaged


def test_a_file_from_a_newer_version_is_never_overwritten(file):
    file.write_text(newer := '{"version": 2, "zoom": 1.5}')
    preferences, message = load_preferences()
    assert preferences == Preferences() and "newer version" in message
    with pytest.raises(TokenglassError, match="newer version"):
        save_preferences(preferences)
    assert file.read_text() == newer


def test_a_full_disk_gives_a_message_and_leaves_the_old_file(file, monkeypatch):
    def full(handle):
        raise OSError(errno.ENOSPC, "No space left on device")

    save_preferences(Preferences("dark"))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TokenglassError, match="No space left"):
        save_preferences(Preferences("light"))
    assert load_preferences() == (Preferences("dark"), None)
    assert list(file.parent.iterdir()) == [file]


def test_a_file_that_cannot_be_read_is_left_alone(file):
    file.mkdir()
    preferences, message = load_preferences()
    assert preferences == Preferences() and "could not be read" in message
    with pytest.raises(TokenglassError, match="could not be saved"):
        save_preferences(preferences)
