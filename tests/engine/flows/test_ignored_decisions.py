"""Publishing refuses a flow in which a `once` step would act after a "no", or on a value that was changed."""

import re

import pytest
from ruamel.yaml import YAML

from engine.actors import SYSTEM
from engine.core.errors import InvalidInput
from engine.flows import drafts
from engine.flows.editing.view import describe
from engine.flows.folders import InvalidFiles, publish_folder, read_folder
from engine.flows.versions import check_flow, publish_flow
from engine.flows.warnings import warnings_of
from engine.models import Flow
from toolsnode_site.configuration.applying import apply_folder


def text_of(nodes, name="f", more=""):
    """In these tests <x> stands for the expression "{{ x }}"."""
    return re.sub(r"<(.*?)>", r'"{{ \1 }}"', f"name: {name}\nnodes: {{{nodes}}}\n{more}")


ASKS = "tool: echo, review: {before: true, on_reject: skip}"
EDITS = "review: {before: true, editable: [sum]}"
PAY = "tool: probe_once"
FALLING_BACK = {
    "by_default": "a.sum | default(input.sum)",
    "by_or": "a.sum | default(0) or input.sum",
    "by_if": "a.sum if run.decisions.a.action == 'edit' else input.sum",
}
GIVING_ZERO = {
    "zero": "a.sum | default(0)",
    "zero_if": "0 if run.decisions.a.action == 'reject' else a.sum | default(input.sum)",
}
SUB_FLOWS = [
    text_of(
        f"a: {{{ASKS}}}", "check", "output: {sum: <input.sum>, ok: <run.decisions.a.action != 'reject'>}"
    ),
    text_of("c: {flow: check}", "outer", "output: <c>"),
    text_of(f"a: {{tool: echo, {EDITS}}}", "edit", "output: {sum: <a.sum>, asked: <input.sum>}"),
    text_of(f"send: {{{PAY}, input: {{n: <input.sum>}}}}", "send"),
    text_of(f"send: {{{PAY}, input: {{to: <input.email>}}}}", "mail"),
    text_of("a: {tool: echo, review: {before: true}}", "sign"),
    text_of(
        "a: {tool: echo, review: {before: true, editable: [sum], on_reject: skip}}",
        "verdict",
        "output: {sum: <a.sum>, ok: <run.decisions.a.action != 'reject'>}",
    ),
    *(
        text_of(f"a: {{{ASKS}}}", name, f"output: {{sum: <{sum}>, ok: <run.decisions.a.action != 'reject'>}}")
        for name, sum in FALLING_BACK.items() | GIVING_ZERO.items()
    ),
]


def faults(nodes):
    flows = {each["name"]: each for each in map(YAML(typ="safe", pure=True).load, SUB_FLOWS)}
    try:
        check_flow(text_of(nodes), flows=flows, standalone=True)
    except InvalidInput as error:
        return [str(each) for each in error.faults]
    return []


ONE, EACH = f"ask: {{{ASKS}}}, ", f"ask: {{{ASKS}, map: <input.lines>}}, "
SUB, SUBS = "ask: {flow: check}, ", "ask: {flow: check, map: <input.lines>}, "
SOMETIMES = "ask: {flow: check, when: <input.big>}, "
NOT_REJECTED = "when: <run.decisions.ask.action != 'reject'>"
SECOND = f"second: {{{ASKS}, {NOT_REJECTED}}}, "
ANY_LEFT = "ask.items | select | length != 0"
ALL_LINES = f"{PAY}, map: <input.lines>"
EACH_PAID = EACH + f"pay: {{{PAY}, map: <ask.items | select>}}, "
TOTAL = f"pay: {{{PAY}, input: {{n: <ask.items | select | sum(attribute='sum')>}}}}"
BY_ITEM = 'alone, give it `map: "{{ ask.items | select }}"`. To stop'


def tell(text, keys=""):
    """In the text, [x] stands for {{ x }}."""
    body = re.sub(r"\[(.*?)\]", r"{{ \1 }}", text)
    return f'tell: {{{PAY}, {keys} input: {{to: <input.to>, body: "{body}"}}}}'


@pytest.mark.parametrize(
    ("nodes", "said"),
    [
        (EACH + f"pay: {{{PAY}, needs: [ask]}}", "`may_skip: [ask]`"),
        (SUB + f"pay: {{{PAY}, input: <ask>}}", "run.decisions.ask.action != 'reject'"),
        (SUB + "pay: {flow: send, needs: [ask]}", "a step in 'ask'"),
        (f"ask: {{flow: outer}}, pay: {{{PAY}, needs: [ask]}}", "a step in 'ask'"),
        (f"ask: {{flow: check, loop: {{until: true, max: 2}}}}, pay: {{{PAY}, needs: [ask]}}", "in 'ask'"),
        (SUB + f"x: {{tool: echo, may_skip: [ask]}}, pay: {{{PAY}, needs: [x]}}", "a step in 'ask'"),
        (SUB + f"x: {{tool: echo}}, pay: {{{PAY}, needs: [ask], when: <x.due>}}", "a step in 'ask'"),
        (SUB + f"pay: {{{PAY}, when: <ask.sum != 0>}}", "a step in 'ask'"),
        (SUB + f"pay: {{{PAY}, when: <run.decisions.ask>}}", "a step in 'ask'"),
        (SOMETIMES + f"pay: {{{PAY}, may_skip: [ask]}}", "`optional: [ask]`"),
        (EACH + f"pay: {{{PAY}, map: <input.lines>, needs: [ask]}}", "a step in 'ask'"),
        (EACH + f"pay: {{{PAY}, map: <ask.items>, input: <input.lines[index]>}}", "a step in 'ask'"),
        (EACH + f"pay: {{{PAY}, when: <ask.items | length != 0>}}", "a step in 'ask'"),
        (EACH + f"pay: {{{PAY}, input: {{n: <input.lines>, of: <ask.items | select>}}}}", "a step in 'ask'"),
        (
            EACH + f"pay: {{{PAY}, input: {{n: <input.sum>, of: <ask.items | select | length>}}}}",
            "input read",
        ),
        (EACH + f"pay: {{{PAY}, input: {{n: <input.sum>, memo: 'For {{{{ ask.items }}}}'}}}}", "input read"),
        (EACH + f"pay: {{{PAY}, input: {{n: <input.sum>, was: <run.decisions.ask.action>}}}}", "input read"),
        (EACH + f"pay: {{{PAY}, input: {{n: <input.lines>}}, when: <{ANY_LEFT}>}}", "`may_skip: [ask]`"),
        (EACH + f"pay: {{{ALL_LINES}, may_skip: [ask]}}", BY_ITEM),
        (EACH + f"pay: {{{ALL_LINES}, when: <{ANY_LEFT}>}}", BY_ITEM),
        (EACH + f"pay: {{{ALL_LINES}, when: <item.due and {ANY_LEFT}>}}", BY_ITEM),
        (EACH + f"pay: {{{ALL_LINES}, input: {{n: <item.sum>, of: <ask.items | select>}}}}", BY_ITEM),
        (EACH + f"x: {{tool: echo, when: <{ANY_LEFT}>}}, pay: {{{ALL_LINES}, needs: [x]}}", BY_ITEM),
        (
            EACH + f"x: {{tool: echo, input: {{any: <{ANY_LEFT}>}}}}, pay: {{{ALL_LINES}, when: <x.any>}}",
            BY_ITEM,
        ),
        (EACH + f"x: {{tool: echo}}, pay: {{{PAY}, map: <x.lines>, may_skip: [ask]}}", BY_ITEM),
        (
            EACH + f"x: {{tool: probe, map: <input.lines>}}, pay: {{{PAY}, map: <x.items>, may_skip: [ask]}}",
            BY_ITEM,
        ),
        (EACH + f"pay: {{{PAY}, map: <ask.items | select>, input: <input.lines[index]>}}", "the wrong item"),
        *((SUBS.replace("check", name) + TOTAL, "selectattr('FIELD')") for name in FALLING_BACK),
        (EACH + TOTAL.replace(")>", ") or input.total>"), "input read"),
        (
            SUBS + TOTAL.replace("input:", "when: <ask.items | selectattr('ok') | length != 0>, input:"),
            "input read",
        ),
        (EACH + f"pay: {{{PAY}, input: {{n: <ask.items | select or input.lines>}}}}", "input read"),
        (EACH + f"pay: {{{PAY}, map: <ask.items>, input: {{n: <item.sum | default(input.sum)>}}}}", BY_ITEM),
        (SUBS + f"pay: {{{ALL_LINES}, may_skip: [ask]}}", "selectattr('FIELD')"),
        (SUBS + f"pay: {{{PAY}, input: {{lines: <ask.items>}}}}", "a step in 'ask'"),
        (SUBS + f"pay: {{{PAY}, map: <ask.items | select>}}", "a step in 'ask'"),
        (ONE + f"pay: {{{PAY}, when: <run.decisions.ask>}}", "a rejection is a decision too"),
        (ONE + f"pay: {{{PAY}, when: <run.decisions.ask.action is not none>}}", "is a decision too"),
        (
            ONE + f"x: {{tool: echo, when: <run.decisions.ask.by != ''>}}, pay: {{{PAY}, needs: [x]}}",
            "of 'x'",
        ),
        (ONE + SECOND + f"pay: {{{PAY}, when: <run.decisions.second.action != 'reject'>}}", "nobody then"),
    ],
)
def test_a_payment_after_a_no_is_refused(nodes, said):
    (fault,) = faults(nodes)
    assert fault.startswith("line 2: nodes.pay: Its side effect")
    assert said in fault


@pytest.mark.parametrize(
    "nodes",
    [
        *(each + f"pay: {{{PAY}, {NOT_REJECTED}}}" for each in (ONE, EACH, SUB, SUBS, SOMETIMES)),
        *(each + f"tell: {{{PAY}, may_skip: [ask]}}" for each in (ONE, EACH, SUB, SUBS)),
        SOMETIMES + f"tell: {{{PAY}, optional: [ask]}}",
        ONE + f"tell: {{{PAY}, may_skip: [ask], when: <run.decisions.ask>}}",
        SUB + f"tell: {{{PAY}, when: <run.decisions.ask.action == 'reject'>}}",
        SUB + f"x: {{tool: echo, {NOT_REJECTED}}}, pay: {{{PAY}, needs: [x], input: <ask>}}",
        SUB + f"pay: {{{PAY}, when: <ask.ok>}}",
        f"ask: {{flow: outer}}, pay: {{{PAY}, when: <ask.ok>}}",
        EACH + f"pay: {{{PAY}, map: <ask.items>}}",
        EACH + f"pay: {{{PAY}, input: {{lines: <ask.items | select | list>, account: <input.account>}}}}",
        EACH
        + f"pay: {{{PAY}, input: {{n: <ask.items | select | sum(attribute='sum')>}}, when: <{ANY_LEFT}>}}",
        EACH + f"pay: {{{PAY}, input: {{n: <ask.items | select | sum(attribute='sum')>}}}}",
        EACH + f"x: {{tool: probe, input: {{of: <ask.items | select>}}}}, pay: {{{PAY}, input: <x.total>}}",
        SUBS + f"pay: {{{PAY}, input: {{lines: <ask.items | selectattr('ok')>}}}}",
        *(SUBS.replace("check", name) + TOTAL for name in GIVING_ZERO),
        *(
            SUBS.replace("check", name) + TOTAL.replace("select ", "selectattr('ok') ")
            for name in FALLING_BACK
        ),
        EACH + TOTAL.replace(")>", ") or 0>"),
        SUBS + f"pay: {{{ALL_LINES}, when: <ask.items[index].ok>, input: {{n: <ask.items[index].sum>}}}}",
        EACH + f"pay: {{{PAY}, map: <ask.items>, input: {{n: <item.sum>, to: <item.to or input.to>}}}}",
        EACH_PAID + tell("Paid [pay.items | length] of [input.lines | length]"),
        EACH_PAID
        + tell("Asked [input.lines | sum(attribute='sum')], paid [pay.items | sum(attribute='sum')]"),
        EACH_PAID + f"tell: {{{PAY}, needs: [pay]}}",
        EACH + f"pay: {{{ALL_LINES}, {NOT_REJECTED}}}",
        EACH + f"x: {{tool: echo, {NOT_REJECTED}}}, pay: {{{ALL_LINES}, needs: [x]}}",
        EACH + f"pay: {{{ALL_LINES}, when: <item.id in ask.items | select | map(attribute='id')>}}",
        EACH + f"pay: {{{ALL_LINES}, when: <ask.items | select | selectattr('id', 'eq', item.id) | length>}}",
        EACH + f"tell: {{{ALL_LINES}, optional: [ask]}}",
        EACH + f"tell: {{{PAY}, map: <input.managers>, may_skip: [ask]}}",
        EACH + tell("Some are approved", f"when: <{ANY_LEFT}>,"),
        EACH + f"pay: {{{PAY}, map: <ask.items>, when: <item is not none>, input: {{n: <item.sum>}}}}",
        EACH + f"pay: {{{PAY}, map: <ask.items | select>}}, tell: {{{PAY}, map: <pay.items>}}",
        EACH + f"x: {{tool: echo, input: {{ok: <ask.items | select>}}}}, pay: {{{PAY}, map: <x.ok>}}",
        EACH + f"pay: {{{PAY}, map: <input.lines>, when: <ask.items[index] is not none>}}",
        SUBS + f"pay: {{{PAY}, map: <ask.items | selectattr('ok')>}}",
        SUBS + f"pay: {{{PAY}, map: <ask.items>, when: <item.ok>}}",
        ONE + SECOND + f"pay: {{{PAY}, when: <run.decisions.second.action in ['accept', 'edit']>}}",
        ONE + SECOND.replace("!=", "==") + f"pay: {{{PAY}, when: <run.decisions.second.action != 'reject'>}}",
        SUB + "note: {tool: probe_repeatable, needs: [ask]}",
    ],
)
def test_a_flow_that_heeds_a_no_or_says_that_it_goes_on_is_legal(nodes):
    assert faults(nodes) == []


OK = f"ok: {{tool: echo, input: {{sum: <input.sum>, to: <input.to>}}, {EDITS}}}, "
LINES = f"ok: {{tool: echo, map: <input.lines>, {EDITS}}}, "
ORIGINAL = f"pay: {{{PAY}, needs: [ok], input: {{n: <input.sum>}}}}"
LETTER = f"ok: {{tool: echo, input: {{sum: 'Dear {{{{ input.to }}}}'}}, {EDITS}}}, "
PAID = f"pay: {{{PAY}, input: {{sum: <ok.sum>, to: <ok.to>}}}}, "
CONVERTED = "fx: {tool: probe, input: {sum: <ok.sum>}}, "
DECLINED = "run.decisions.ok.action == 'reject'"
APPEAL = OK.replace("echo,", "echo, when: <run.decisions.ask.action == 'reject'>,")


@pytest.mark.parametrize(
    "nodes",
    [
        OK + f"pay: {{{PAY}, input: {{sum: <input.sum>, memo: 'Approved {{{{ ok.sum }}}}'}}}}",
        OK + f"pay: {{{PAY}, input: {{cents: <input.sum * 100>, memo: <'Approved ' ~ ok.sum>}}}}",
        OK + f"pay: {{{PAY}, input: {{sum: <input.sum>, approved: <ok.sum>}}}}",
        OK + f"pay: {{{PAY}, input: {{sum: <input.sum>, approval: <ok>}}}}",
        OK + f"pay: {{{PAY}, input: {{sum: '{{{{ input.sum }}}} EUR', memo: <ok.sum>}}}}",
        OK + f"pay: {{{PAY}, input: {{url: 'n={{{{ input.sum }}}}&to={{{{ ok.to }}}}'}}}}",
        OK + ORIGINAL.replace("needs: [ok]", "when: <run.decisions.ok.action != 'reject'>"),
        OK + ORIGINAL.replace("needs: [ok]", f"when: <{DECLINED} or input.urgent>"),
        OK + f"x: {{tool: echo, when: <{DECLINED}>}}, " + ORIGINAL.replace("needs: [ok]", "may_skip: [x]"),
        LINES
        + f"pay: {{{PAY}, input: {{n: <input.lines | sum(attribute='sum')>, of: <ok.items | length>}}}}",
        LINES + f"pay: {{{PAY}, map: <input.lines>, when: <ok.items[index] is not none>}}",
        ONE + APPEAL + ORIGINAL,
        ONE + APPEAL + tell("Send [input.sum]", "needs: [ok],").replace("tell", "pay"),
        "ok: {flow: verdict}, " + tell("Send [input.sum]", "when: <ok.ok>,").replace("tell", "pay"),
        LINES + f"pay: {{{PAY}, map: <input.lines>, when: <{DECLINED}>}}",
        OK + ORIGINAL,
        OK + ORIGINAL.replace("<input.sum>", "<input.sum | default(ok.sum)>"),
        OK + ORIGINAL.replace("n: <input.sum>", "json: {total: <input.sum or ok.sum>}"),
        OK.replace("echo", "probe_once") + ORIGINAL.replace("n:", "id: <ok.id>, n:"),
        OK.replace("<input.sum>", "<input.sum * 100>") + ORIGINAL,
        f"ok: {{tool: echo, {EDITS}}}, " + ORIGINAL,
        "x: {tool: echo}, " + OK.replace("input.sum", "x.sum") + ORIGINAL,
        "ok: {flow: edit}, " + ORIGINAL,
        f"ok: {{flow: edit}}, pay: {{{PAY}, input: {{n: <ok.asked>}}}}",
        OK + f"pay: {{{PAY}, input: {{n: <input.sum>, to: <ok.to>}}}}",
        OK + f"pay: {{{PAY}, needs: [ok], input: <input>}}",
        OK + f"pay: {{{PAY}, needs: [ok], input: {{n: <input.sum>}}, review: {{before: <input.big>}}}}",
        OK + f"x: {{tool: echo}}, pay: {{{PAY}, needs: [ok, x]}}",
        OK + f"x: {{tool: probe, input: {{n: <input.sum>}}}}, pay: {{{PAY}, needs: [ok], input: <x.euros>}}",
        OK + "pay: {flow: send, needs: [ok], input: <input>}",
        LINES + f"pay: {{{PAY}, needs: [ok], map: <input.lines>, input: {{n: <item.sum>}}}}",
        LETTER + f"pay: {{{PAY}, needs: [ok], input: {{sum: 'Dear {{{{ input.to }}}}'}}}}",
    ],
)
def test_a_payment_of_the_original_of_an_editable_value_is_refused(nodes):
    (fault,) = faults(nodes)
    assert fault.startswith("line 2: nodes.pay: It")
    assert "after a reviewer has changed `sum` on 'ok" in fault


@pytest.mark.parametrize(
    "nodes",
    [
        OK + f"pay: {{{PAY}, input: {{n: <ok.sum>, to: <input.to>}}}}",
        OK + PAID + tell("You claimed [input.sum]; we paid [pay.paid]"),
        OK + PAID + tell("Your claim of [input.sum] is settled with [pay.to]"),
        OK.replace("echo", "probe_once") + tell("Claimed [input.sum], paid [ok.paid]"),
        OK + CONVERTED + f"pay: {{{PAY}, input: {{n: <fx.euros>, memo: 'Claimed {{{{ input.sum }}}}'}}}}",
        OK + CONVERTED + f"pay: {{{PAY}, input: {{sum: <fx.euros>, claimed: <input.sum>}}}}",
        OK + f"pay: {{{PAY}, input: {{sum: <ok.sum | default(input.sum)>}}}}",
        OK + f"pay: {{{PAY}, input: {{sum: <ok.sum>, claim: <input>}}}}",
        OK
        + f"x: {{tool: echo, when: <input.low>}}, pay: {{{PAY}, input: {{sum: <x.sum | default(ok.sum)>}}}}",
        "ok: {flow: verdict, map: <input.lines>}, "
        + tell("[item.sum] declined", "map: <input.lines>, when: <not ok.items[index].ok>,"),
        OK + f"log: {{{PAY}, input: {{claim: <input>, approval: <ok>}}}}",
        OK + "x: {tool: probe, input: {n: <input.sum>}}, " + tell("[ok.sum]").replace("input.to", "x.email"),
        LINES
        + f"pay: {{{PAY}, map: <ok.items>}}, "
        + tell("Asked [input.lines | sum(attribute='sum')], paid [pay.items | sum(attribute='paid')]"),
        LINES + tell("[input.lines | length] were checked", "needs: [ok],"),
        "ok: {flow: verdict}, " + tell("[input.sum] declined", "when: <not ok.ok>,"),
        LINES + tell("Not all of [input.lines | sum(attribute='sum')] passed", f"when: <{DECLINED}>,"),
        OK + PAID + tell("Claim of [input.sum] declined", f"when: <{DECLINED}>,"),
        OK + tell("[input.sum] declined", "when: <run.decisions.ok.action not in ['accept', 'edit']>,"),
        OK + f"x: {{tool: echo, when: <{DECLINED}>}}, " + ORIGINAL.replace("[ok]", "[x]"),
        OK
        + "cfo: {tool: echo, input: <ok>, review: {before: true}}, "
        + tell("[input.sum] declined", f"when: <{DECLINED} or run.decisions.cfo.action == 'reject'>,"),
        *(
            LINES + tell("[item.sum] declined", f"map: <input.lines>, when: <{when}>,")
            for when in ("ok.items[index] is none", "not ok.items[index]", "ok.items[index] == null")
        ),
        OK + f"tell: {{{PAY}, input: {{asked: <input.sum>, granted: <ok.sum>}}}}",
        OK.replace("echo", "probe") + f"tell: {{{PAY}, input: {{text: <input.sum ~ ok.sum>}}}}",
        OK + f"x: {{tool: echo, input: {{n: <ok.sum>}}}}, tell: {{{PAY}, input: {{n: <input.sum - x.n>}}}}",
        OK + f"x: {{tool: echo}}, pay: {{{PAY}, needs: [x, ok]}}",
        OK + f"x: {{tool: probe}}, tell: {{{PAY}, needs: [ok], input: {{to: <x.email>}}}}",
        OK + f"log: {{{PAY}, input: <input>}}",
        OK + f"pay: {{{PAY}, needs: [ok], input: <input>, review: {{before: true}}}}",
        OK + "tell: {flow: mail, needs: [ok], input: <input>}",
        OK.replace("input.sum", "input.n * input.price") + f"ship: {{{PAY}, needs: [ok], input: <input.n>}}",
        f"ok: {{flow: edit}}, pay: {{{PAY}, input: {{n: <ok.sum>}}}}",
        LINES + f"pay: {{{PAY}, map: <ok.items>}}",
        LETTER + f"tell: {{{PAY}, needs: [ok], input: {{to: <input.to>}}}}",
    ],
)
def test_a_step_that_reads_the_edited_value_or_another_is_legal(nodes):
    assert faults(nodes) == []


def countersigned(cfo, first=OK):
    return f"{first}cfo: {{{cfo}}}, pay: {{{PAY}, may_skip: [cfo], input: {{sum: <ok.sum>}}}}"


SIGNS = "tool: echo, input: {sum: <ok.sum>}, review: {before: true}"


@pytest.mark.parametrize(
    "nodes",
    [
        countersigned(SIGNS + ", when: <input.sum is gt 1000>"),
        countersigned(SIGNS.replace("true", "<input.sum is gt 1000>")),
        countersigned(SIGNS.replace("true", "true, quorum: <2 if input.sum is gt 1000 else 1>")),
        countersigned(SIGNS.replace("ok.sum", "input.sum")),
        countersigned("tool: human, input: {prompt: 'Pay {{ input.sum }}?'}"),
        countersigned("flow: sign"),
        countersigned("flow: sign, input: <ok>, when: <input.sum is gt 1000>"),
        countersigned(SIGNS.replace("ok.sum", "input.sum"), first="ok: {flow: edit}, "),
        OK + f"cfo: {{{PAY}, input: <ok>, review: {{before: <input.sum is gt 1000>}}}}",
        LINES + f"cfo: {{{SIGNS.replace('ok.', 'item.')}, map: <input.lines>}}, "
        f"pay: {{{PAY}, needs: [cfo], map: <ok.items>}}",
    ],
)
def test_a_second_approval_that_goes_by_the_original_is_refused(nodes):
    (fault,) = faults(nodes)
    assert fault.startswith("line 2: nodes.cfo: It")
    assert "would go by the original value after a reviewer has changed `sum` on 'ok" in fault


@pytest.mark.parametrize(
    "nodes",
    [
        countersigned(SIGNS + ", when: <ok.sum is gt 1000>"),
        countersigned(SIGNS + ", when: <ok.sum != input.sum>"),
        countersigned(SIGNS.replace("true", "true, priority: <input.sum>, prompt: 'Was {{ input.sum }}'")),
        countersigned(SIGNS.replace("sum: <ok.sum>", "to: <input.to>")),
        countersigned("flow: sign, input: <ok>"),
        countersigned(SIGNS.replace("ok.", "input."), first=OK.replace("echo,", "echo, needs: [cfo],")),
        countersigned("flow: sign", first=OK.replace("echo,", "echo, needs: [cfo],")),
        OK + PAID + "other: {flow: sign}",
        OK.replace("true", "<input.sum is gt 50>") + PAID,
    ],
)
def test_an_approval_that_sees_the_change_or_comes_before_it_or_guards_no_payment_is_legal(nodes):
    assert faults(nodes) == []


def test_the_advice_names_no_field_that_a_tool_may_not_return():
    (fault,) = faults(OK.replace("echo", "probe_once") + ORIGINAL)
    assert "Have it read what 'ok' returns" in fault


YES_OR_NO = "ok: {tool: human, output_schema: {type: object, properties: {approved: {type: boolean}}}}, "
SKIPS = OK.replace("true", "true, on_reject: skip")


@pytest.mark.parametrize(
    ("nodes", "warned", "mended"),
    [
        (YES_OR_NO + ORIGINAL, "answers no to `ok.approved`", ("needs: [ok]", "when: <ok.approved>")),
        (SKIPS + tell("[ok.sum] declined", f"when: <{DECLINED}>,"), "It never runs", ("ok.sum", "input.sum")),
        (
            ONE + SECOND + f"pay: {{{PAY}, may_skip: [second], {NOT_REJECTED[:-1]} "
            "or run.decisions.second.action != 'reject'>}",
            "join the two tests",
            (" or ", " and "),
        ),
        (
            YES_OR_NO.replace("approved: {type: boolean", "sum: {type: number") + ORIGINAL,
            "no node reads `ok.sum`",
            ("input.sum", "ok.sum"),
        ),
        (
            OK + ORIGINAL.replace("needs: [ok], ", ""),
            "does not wait for the answer to 'ok'",
            ("n: <input.", "n: <ok."),
        ),
        (
            OK + PAID.replace("<ok.sum>", "<ok.sum or input.sum>"),
            "`ok.sum` to 0",
            ("or input.sum", "| default(input.sum)"),
        ),
        (
            OK + PAID.replace("input:", "when: <run.decisions.ok.action == 'accept'>, input:"),
            "that action is 'edit'",
            ("== 'accept'", "!= 'reject'"),
        ),
    ],
)
def test_a_likely_slip_beside_a_decision_gets_a_warning(db, nodes, warned, mended):
    for text, count in ((nodes, 1), (nodes.replace(*mended), 0)):
        assert sum(warned in str(each) for each in warnings_of(check_flow(text_of(text)))) == count


STRICT = text_of("a: {tool: echo, review: {before: true}}", "check")
CALLER = text_of(SUB + f"pay: {{{PAY}, needs: [ask], input: <input>}}", "caller")
MENDED = CALLER.replace("needs: [ask]", "when: \"{{ run.decisions.ask.action != 'reject' }}\"")


@pytest.mark.parametrize("called", ["check", "outer"])
@pytest.mark.parametrize("changed", [SUB_FLOWS[0], STRICT.replace("true", "true, editable: [sum]")])
def test_a_sub_flow_cannot_change_so_that_its_caller_ignores_a_decision(db, called, changed):
    for text in (STRICT, SUB_FLOWS[1], CALLER.replace("flow: check", f"flow: {called}")):
        publish_flow(text, user=SYSTEM)
    with pytest.raises(InvalidInput, match="The flow 'caller' runs this one, and must be changed first"):
        publish_flow(changed, user=SYSTEM)
    (fault,) = describe(changed, Flow.objects.get(name="check"), "")["faults"]
    assert "nodes.pay" in str(fault)


def test_a_rollback_does_not_bring_back_a_payment_after_a_no(db):
    publish_flow(STRICT, user=SYSTEM)
    first, mended = (publish_flow(each, user=SYSTEM) for each in (CALLER, MENDED))
    publish_flow(SUB_FLOWS[0], user=SYSTEM)
    with pytest.raises(InvalidInput, match="a step in 'ask'"):
        drafts.roll_back(first, mended.pk, user=SYSTEM)


@pytest.mark.parametrize(
    "publish",
    [lambda path: apply_folder(path, by=SYSTEM), lambda path: publish_folder(read_folder(path), user=SYSTEM)],
    ids=["apply", "import"],
)
def test_a_folder_changes_a_sub_flow_only_together_with_its_caller(db, tmp_path, publish):
    for text in (STRICT, CALLER):
        publish_flow(text, user=SYSTEM)
    (tmp_path / "check.yaml").write_text(SUB_FLOWS[0])
    with pytest.raises(InvalidFiles, match=r"check\.yaml: .*The flow 'caller' runs this one"):
        publish(tmp_path)
    (tmp_path / "caller.yaml").write_text(CALLER)
    with pytest.raises(InvalidFiles, match=r"caller\.yaml: line 2: nodes\.pay: Its side effect"):
        publish(tmp_path)
    (tmp_path / "caller.yaml").write_text(MENDED)
    publish(tmp_path)
    assert [flow.current.number for flow in Flow.objects.all()] == [2, 2]
