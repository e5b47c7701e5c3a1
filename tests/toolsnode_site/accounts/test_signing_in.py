from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.test import Client

from tests.support.accounts import PASSWORD
from toolsnode_site.models import SignInAttempt


@pytest.fixture(autouse=True)
def _two_attempts(users, settings):
    settings.TOOLSNODE_SIGN_IN_ATTEMPTS = 2


def attempt(password, name="admin", address="192.0.2.1", path="/login/", client=None, **headers):
    form = {"username": name, "password": password}
    return (client or Client()).post(path, form, REMOTE_ADDR=address, **headers).status_code


@pytest.mark.parametrize("path", ["/login/", "/admin/login/"])
def test_failures_stop_even_the_right_password_for_a_while(path):
    assert [attempt(each, path=path) for each in ("a", "b", "c", PASSWORD)] == [200, 200, 429, 429]
    refusal = Client().post(path, {"username": "admin", "password": "d"}, REMOTE_ADDR="192.0.2.1")
    assert "Try again in 10 minutes" in refusal.text
    assert 0 < int(refusal["Retry-After"]) <= 600
    SignInAttempt.objects.update(at=F("at") - timedelta(minutes=10))
    assert attempt(PASSWORD, path=path) == 302


def test_success_starts_the_count_again_for_that_name_alone():
    assert [attempt(each) for each in ("a", PASSWORD, "b", "c")] == [200, 302, 200, 200]
    assert (attempt(PASSWORD, "viewer"), attempt(PASSWORD)) == (302, 429)


def test_a_stranger_cannot_lock_a_user_out():
    own, strangers = Client(), Client()
    assert (attempt(PASSWORD, client=own), attempt(PASSWORD, "viewer", client=strangers)) == (302, 302)
    assert [attempt(each, client=strangers) for each in "abc"] == [200, 200, 429]
    assert attempt(PASSWORD) == 429
    assert attempt(PASSWORD, address="192.0.2.2") == 302
    assert attempt(PASSWORD, client=own) == 302


def test_one_network_cannot_try_name_after_name():
    assert [attempt("a", f"user{n}", f"2001:db8::{n}") for n in range(21)] == [200] * 20 + [429]


@pytest.mark.parametrize(("proxies", "elsewhere"), [(0, 429), (1, 200)])
def test_only_a_proxy_is_believed_about_the_address(settings, proxies, elsewhere):
    settings.TOOLSNODE_PROXIES = proxies
    statuses = [attempt("a", HTTP_X_FORWARDED_FOR=f"198.51.100.{n}, 203.0.113.1") for n in range(3)]
    assert statuses == [200, 200, 429]
    assert attempt("a", HTTP_X_FORWARDED_FOR="203.0.113.2") == elsewhere


@pytest.mark.parametrize("address", ["203.0.113.{}", "[2001:db8:{}::1]"])
def test_a_port_after_a_forwarded_address_is_ignored(settings, address):
    settings.TOOLSNODE_PROXIES = 1
    hops = [f"{address.format(1)}:5001", f"{address.format(1)}:5002", address.format(1)]
    hops.append(f"{address.format(2)}:5001")
    assert [attempt("a", HTTP_X_FORWARDED_FOR=hop) for hop in hops] == [200, 200, 429, 200]


def test_guesses_sent_at_once_get_no_more_tries(transactional_db):
    def guess(password):
        try:
            return attempt(password)
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as threads:
        assert sorted(threads.map(guess, "abcdef")) == [200] * 2 + [429] * 4


def test_any_user_changes_their_own_password_and_ends_their_other_sessions(users):
    here, there = Client(), Client()
    assert here.get("/password/").url.startswith("/login/")
    for client in (here, there):
        client.force_login(users["reviewer"])
    form = {"new_password1": "a longer phrase", "new_password2": "a longer phrase"}
    assert "entered incorrectly" in here.post("/password/", {**form, "old_password": "no"}).text
    assert "is changed" in here.post("/password/", {**form, "old_password": PASSWORD}, follow=True).text
    assert there.get("/password/").status_code == 302
    assert [attempt(each, "reviewer") for each in (PASSWORD, "a longer phrase")] == [200, 302]
