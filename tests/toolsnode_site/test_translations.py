"""The catalogues are complete and compiled. `make messages` brings them up to date."""

import re
import shutil

import polib
import pytest
from django.conf import settings
from django.core.management import call_command
from django.utils.translation import to_locale

from tests.support.deployment import ROOT
from tests.support.processes import require

LOCALES = [to_locale(code) for code, _ in settings.LANGUAGES if code != settings.LANGUAGE_CODE]
SLOT = re.compile(r"%(?:\(\w+\))?[\d.]*[sdrf%]|</?\w[^>]*>")


def path_of(locale, suffix, root=ROOT):
    return root / "toolsnode_site/locale" / locale / "LC_MESSAGES" / f"django.{suffix}"


def forms(entry):
    return list(entry.msgstr_plural.values()) or [entry.msgstr]


def key(entry):
    return entry.msgctxt, entry.msgid, entry.msgid_plural


@pytest.fixture(params=LOCALES)
def locale(request):
    return request.param


@pytest.fixture
def catalogue(locale):
    return polib.pofile(path_of(locale, "po"))


def test_the_catalogue_has_the_messages_of_the_source(locale, catalogue, tmp_path, monkeypatch, settings):
    require("gettext", "xgettext")
    for name in ("engine", "review", "templates", "toolsnode_site"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("locale", "__pycache__"))
    settings.LOCALE_PATHS = [tmp_path / "toolsnode_site/locale"]
    monkeypatch.chdir(tmp_path)
    call_command("makemessages", locale=[locale], extensions=["html", "py"], verbosity=0)
    assert set(map(key, catalogue)) == set(map(key, polib.pofile(path_of(locale, "po", tmp_path))))


def test_every_message_is_translated_and_none_is_fuzzy(catalogue):
    assert [entry.msgid for entry in catalogue if not entry.translated()] == []


def test_translations_keep_their_placeholders_and_tags(catalogue):
    for entry in catalogue:
        sources = [sorted(SLOT.findall(text)) for text in (entry.msgid, entry.msgid_plural) if text]
        *others, general = (sorted(SLOT.findall(text)) for text in forms(entry))
        assert general == sources[-1], entry.msgid
        assert all(slots in sources for slots in others), entry.msgid


def test_the_compiled_catalogue_matches(locale, catalogue):
    compiled = polib.mofile(path_of(locale, "mo"))
    assert {entry.msgid_with_context: forms(entry) for entry in compiled} == {
        entry.msgid_with_context: forms(entry) for entry in catalogue
    }


def test_pages_and_the_admin_follow_the_language_of_the_browser(client, users):
    client.force_login(users["admin"])
    assert "还没有运行" in client.get("/runs/", headers={"Accept-Language": "zh-CN"}).text
    assert "样本集" in client.get("/admin/", headers={"Accept-Language": "zh-CN"}).text
    assert "No runs yet" in client.get("/runs/", headers={"Accept-Language": "fr"}).text
