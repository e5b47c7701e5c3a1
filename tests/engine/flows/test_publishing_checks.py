import pytest

from engine.actors import SYSTEM
from engine.core.errors import InvalidInput
from engine.flows import drafts, versions
from engine.flows.versions import check_flow, publish_flow
from engine.flows.warnings import warnings_of
from engine.models import Flow
from review.models import Queue


def closed(**fields):
    return {"type": "object", "properties": fields, "additionalProperties": False}


LINE = closed(price={})
INVOICE = closed(total={}, note={}, vendor=closed(name={}), lines={"type": "array", "items": LINE}, extra={})
INNER = {
    "name": "inner",
    "input_schema": closed(text={}, options=closed(fast={})),
    "nodes": {"read": {"tool": "echo", "output_schema": INVOICE}},
    "output": {"invoice": "{{ read }}", "ok": True},
}
NODES = {
    "bill": {"tool": "echo", "output_schema": INVOICE},
    "each": {"tool": "echo", "map": [1], "output_schema": INVOICE},
    "again": {"tool": "echo", "loop": {"until": True, "max": 1}, "output_schema": INVOICE},
    "sub": {"flow": "inner"},
    "reviewed": {"flow": "inner", "review": {"when": True}},
    "ask": {"tool": "llm", "config": {"schema": closed(label={})}},
    "spare": {"tool": "llm", "config": {"schema": closed(label={})}, "fallback": {"tool": "echo"}},
}


def checked(node, schema=INVOICE):
    flow = {"name": "f", "input_schema": schema, "nodes": NODES | {"last": {"tool": "echo"} | node}}
    return check_flow(flow, flows={"inner": INNER}, standalone=True)


def reading(expression):
    return {"input": {"x": f"{{{{ {expression} }}}}"}}


@pytest.mark.parametrize(
    ("node", "said"),
    [
        (reading("input.totl"), "input.x: In input: Unknown field 'totl'. Did you mean 'total'?"),
        (reading("bill['totl'] + 1"), "In bill: Unknown field 'totl'"),
        (reading("bill.vendor.nam.upper()"), "In bill.vendor: Unknown field 'nam'"),
        (reading("bill.lines[2].prise"), "In bill.lines[…]: Unknown field 'prise'"),
        (reading("bill.lines | sum(attribute='prise')"), "Did you mean 'price'?"),
        (reading("bill.note | default(bill.totl)"), "'totl'"),
        (reading("each.total"), "In each: Unknown field 'total'"),
        (reading("each.items | select | map(attribute='vendor.nam')"), "'nam'"),
        (reading("again.totl"), "'totl'"),
        (reading("sub.okay"), "Did you mean 'ok'?"),
        (reading("sub.invoice.vendor.nam"), "'nam'"),
        (reading("ask.lable"), "Did you mean 'label'?"),
        ({"map": "{{ bill.lines }}"} | reading("item.prise"), "In item: Unknown field 'prise'"),
        ({"output_schema": LINE, "review": {"when": "{{ output.prise > 1 }}"}}, "review.when: In output"),
        ({"review": {"prompt": "Pay {{ bill.totl }}?"}}, "review.prompt"),
        ({"tool": None, "flow": "inner", "input": {"txt": 1}}, "input.txt: Unknown input field 'txt'. Did"),
        ({"tool": None, "flow": "inner", "input": {"options": {"fst": 1}}}, "Did you mean 'fast'?"),
    ],
)
def test_a_field_that_a_closed_schema_lacks_is_refused(node, said):
    with pytest.raises(InvalidInput) as refusal:
        checked(node)
    (fault,) = refusal.value.faults
    assert said in str(fault)


@pytest.mark.parametrize(
    "node",
    [
        *map(reading, ["bill.items() | list", "bill.get('x')", "bill.extra.any.thing", "bill[input.note].x"]),
        *map(reading, ["bill.x | default(1)", "bill.x.y if bill.x is defined", "bill.x if 'x' in bill"]),
        *map(reading, ["(bill.note or bill.x) | d(1)", "each.items | map(attribute='x', default=1)"]),
        *map(reading, ["ask.confidence", "ask.usage.total_tokens", "spare.x", "reviewed.x", "run.id"]),
        {"when": "{{ bill.x is defined }}"} | reading("bill.x"),
        {"input": {"x": "{% for bill in input.extra %}{{ bill.x }}{% endfor %}"}},
        {"tool": "human", "output_schema": LINE, "review": {"prompt": "{{ output.hint }}"}},
    ],
)
def test_what_can_work_is_not_refused(node):
    assert "last" in checked(node).nodes


@pytest.mark.parametrize(
    ("schema", "refused"),
    [
        ({"properties": {"a": {}}}, False),
        (closed(a={}) | {"patternProperties": {"^x": {}}}, False),
        ({"anyOf": [closed(a={}), closed(x={})]}, False),
        ({"oneOf": [closed(a={}), {"required": ["b"]}]}, False),
        ({"$ref": "#/$defs/a", "$defs": {"a": closed(x={})}}, False),
        ({"$ref": "#/$defs/a", "$defs": {"a": closed(a={"$ref": "#"})}}, True),
        ({"anyOf": [closed(a={}), closed(b={}), {"type": "null"}]}, True),
        ({"allOf": [closed(a={}), {"properties": {"x": {}}}]}, True),
    ],
)
def test_a_schema_is_closed_only_if_no_value_that_fits_it_has_the_field(schema, refused):
    if refused:
        with pytest.raises(InvalidInput, match="Unknown field 'x'"):
            checked(reading("input.x"), schema)
    else:
        assert checked(reading("input.x"), schema).input_schema


def test_a_stored_flow_with_an_unknown_field_runs_and_can_be_imported_and_restored(db):
    def flow(field, **more):
        node = {"tool": "echo"} | reading(f"input.{field}")
        return {"name": "old", "input_schema": INVOICE, "nodes": {"a": node}, **more}

    stored = Flow.objects.create(name="old")
    first = stored.current = stored.versions.create(number=1, definition=flow("totl"))
    stored.save()
    assert not versions.current_plan("old").unreadable
    assert publish_flow(flow("totl"), user=SYSTEM) == first
    assert publish_flow(flow("totl", description="Changed elsewhere"), user=SYSTEM).number == 2
    assert "Did you mean 'total'?" in str(*warnings_of(versions.current_plan("old")))
    mended = publish_flow(flow("total"), user=SYSTEM)
    with pytest.raises(InvalidInput, match="totl"):
        publish_flow(flow("totl"), user=SYSTEM)
    assert drafts.roll_back(first, mended.pk, user=SYSTEM).number == 4


PAY = "tool: http, config: {url: 'https://erp.example/pay', method: POST}"
ASK = "ask: {tool: human, review: {queue: staffed}, when: '{{ input.big }}'}"
SKIP = "ask: {tool: human, review: {queue: staffed, on_reject: skip}}"
EACH = "ask: {tool: human, map: [1, 2], review: {queue: staffed, on_reject: skip}}"
NOT_REJECTED = """when: "{{ run.decisions.ask.action != 'reject' }}" """


@pytest.mark.parametrize(
    ("nodes", "said"),
    [
        ("a: {tool: http, config: {url: 'https://erp.example', credential: erp}}", "CREDENTIAL_ERP"),
        ("a: {tool: http, config: {connection: erp, url: /pay}}", "TOOLSNODE_CONNECTION_ERP"),
        ("a: {tool: human, review: {queue: '{{ input.team }}'}}", None),
        ("a: {tool: human, review: {queue: finance}}", "Nobody works the queue 'finance'"),
        ("a: {tool: human, review: {queue: viewers}}", "Nobody works the queue 'viewers'"),
        ("a: {tool: human}, b: {tool: human}", "Nobody works the queue 'default'"),
        ("a: {tool: echo, review: {queue: staffed, deadline: 1, on_deadline: {escalate: up}}}", "'up'"),
        ("a: {tool: echo, map: [1]}, b: {tool: echo, input: {x: '{{ a.item | d(0) }}'}}", "always absent"),
        (f"{ASK}, pay: {{{PAY}, needs: [ask]}}", "When 'ask' is skipped, this side effect is skipped"),
        (f"{ASK}, pay: {{{PAY}, optional: [ask]}}", "even if a person rejects 'ask'"),
        (f"{ASK}, j: {{tool: echo, optional: [ask]}}, pay: {{{PAY}, needs: [j]}}", "because 'j' lists"),
        (f"{SKIP}, pay: {{{PAY}, may_skip: [ask]}}", "lists 'ask' in `may_skip`"),
        (f"{SKIP}, j: {{tool: echo, needs: [ask]}}, pay: {{{PAY}, may_skip: [j]}}", "rejects 'ask', because"),
        (f"{SKIP}, pay: {{{PAY}, needs: [ask]}}", None),
        (f"{ASK}, pay: {{{PAY}, may_skip: [ask]}}", None),
        (f"{ASK}, pay: {{{PAY}, optional: [ask], when: '{{{{ ask.ok }}}}'}}", None),
        (f"pay: {{{PAY}, when: '{{{{ input.big }}}}'}}, tell: {{{PAY}, needs: [pay]}}", None),
        (f"{EACH}, pay: {{{PAY}, may_skip: [ask]}}", None),
        (f"{EACH}, pay: {{{PAY}, needs: [ask], {NOT_REJECTED}}}", None),
        (f"{SKIP}, pay: {{{PAY}, {NOT_REJECTED}}}", None),
    ],
)
def test_what_is_rarely_meant_gets_one_warning(users, nodes, said):
    Queue.objects.create(name="staffed").members.add(users["reviewer"])
    Queue.objects.create(name="viewers").members.add(users["viewer"])
    users["reviewer"].queues.remove("default")
    text = f"name: f\nnodes: {{{nodes}}}"
    found = [(each.line, said and said in each.message) for each in warnings_of(check_flow(text), text)]
    assert found == ([(2, True)] if said else [])
