"""The daily totals: their merging, the counters in /metrics, and the usage page."""

import importlib
import random
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from prometheus_client.parser import text_string_to_metric_families

from engine.metrics import tallies
from engine.models.tallies import UsageTally
from engine.runtime import clock
from engine.transitions.ended_runs import save_ended_runs
from engine.transitions.pruning import prune_runs
from tests.support.waiting import until
from toolsnode_site.operations.gauges import all_metrics

ASK = {"tool": "llm", "input": {"prompt": "Hi"}}
PRICES = '{"small": {"prompt": 2, "completion": 10}}'


def counters(text):
    families = (each for each in text_string_to_metric_families(text) if each.type == "counter")
    return {
        (each.name.removeprefix("toolsnode_"), *each.labels.values()): each.value
        for family in families
        for each in family.samples
    }


def tally(days_ago=0, **given):
    fields = {"flow": "pay", "node": "read", "model": "small", "requests": 1, "cost": 0.25, "unpriced": 0}
    day = tallies.today() - timedelta(days_ago)
    return UsageTally.objects.create(day=day, prompt_tokens=1000, completion_tokens=7, **fields | given)


def test_the_counters_outlive_merging_and_pruning(flows, model):
    flows.run({"ask": ASK})
    waiting = flows.run({"ask": ASK | {"review": {"when": "{{ true }}"}}})
    for _ in range(2):
        flows.api.post(f"/runs/{waiting['id']}/cancel")
    model.script = [400]
    flows.run({"ask": ASK})
    save_ended_runs()
    expected = {("ended_runs_total", "flow", status): 1 for status in ("succeeded", "failed", "cancelled")}
    figures = {"model_requests": 2, "prompt_tokens": 180, "completion_tokens": 20, "model_cost": 0.00056}
    for name, value in (figures | {"unpriced_requests": 0}).items():
        expected[f"{name}_total", "flow", "small", "ask"] = value
    assert counters(all_metrics().decode()) == expected
    tallies.merge_tallies()
    assert prune_runs(clock.now_datetime() + timedelta(days=1)) >= 2
    assert counters(all_metrics().decode()) == expected


def test_merging_keeps_every_sum_in_one_row(db, monkeypatch):
    monkeypatch.setattr(tallies, "_ROWS_A_TRANSACTION", 7)
    chance, labels = random.Random(3), ["day", *UsageTally.labels]
    for _ in range(3):
        for _ in range(30):
            tally(chance.randrange(3), model=chance.choice("ab"), requests=chance.randrange(9))
        before = tallies.sums_by(UsageTally.objects.all(), labels)
        tallies.merge_tallies()
        assert list(UsageTally.objects.order_by(*labels).values(*labels, *UsageTally.figures)) == before


def test_the_page_sums_the_chosen_days(client, users):
    for days_ago in (0, 29, 30):
        tally(days_ago)
    tally(flow="chat", model="<b>", cost=0, unpriced=1)
    client.force_login(users["viewer"])

    def rows(by, **query):
        found = client.get("/usage/", {"by": by, **query}).context["rows"]
        return [(row[by], row["requests"], row["cost"]) for row in found]

    assert rows("flow") == [("pay", 2, 0.5), ("chat", 1, 0)]
    assert rows("model", first="0001-01-01", last="9999-12-31") == [("small", 3, 0.75), ("<b>", 1, 0)]
    assert rows("node", first="9999-12-30", last="9999-12-31") == []
    page = client.get("/usage/?by=model").text
    assert all(words in page for words in ("&lt;b&gt;", "At least 0.50", "1 request had no price"))
    for query in ("first=soon", "by=user", "last=2001-01-01"):
        assert client.get(f"/usage/?{query}").status_code == 422
    client.force_login(users["reviewer"])
    assert client.get("/usage/").status_code == 403


@pytest.mark.parametrize("price", ["2", '{"prompt": 1}', '{"prompt": NaN, "completion": 1}'])
def test_a_price_that_cannot_be_used_is_refused_by_name(monkeypatch, price):
    monkeypatch.setenv("TOOLSNODE_MODEL_PRICES", f'{{"small": {price}}}')
    with pytest.raises(ImproperlyConfigured, match="no usable price for 'small'"):
        importlib.reload(importlib.import_module("toolsnode_site.settings.usage"))


def test_real_workers_count_usage_and_ended_runs(deploy, mode, model):
    model.script = ["Hello"]
    env = {"TOOLSNODE_LLM_URL": model.url, "TOOLSNODE_LLM_MODEL": "small", "TOOLSNODE_MODEL_PRICES": PRICES}
    site = deploy(mode, env=env)
    api = site.api("admin")
    flow = api.publish({"name": "chat", "nodes": {"ask": ASK}})
    runs = [api.start(flow) for _ in range(20)]
    assert {api.wait(run)["usage"]["cost"] for run in runs} == {0.00028}

    def scraped():
        return counters(api.get(f"{site.url}/metrics").text)

    assert scraped()["model_requests_total", "chat", "small", "ask"] == 20
    until(lambda: scraped().get(("ended_runs_total", "chat", "succeeded")) == 20)
