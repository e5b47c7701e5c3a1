from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.extraction import Converted, convert, same_value
from tests.engine.extraction.forms import document

NUMBER, INTEGER, DATE = {"type": "number"}, {"type": "integer"}, {"type": "string", "format": "date"}


@pytest.mark.parametrize(
    ("text", "schema", "value"),
    [
        ("$1,234.56", NUMBER, 1234.56),
        ("1.234,56 EUR", NUMBER, 1234.56),
        ("1,23,456.50", NUMBER, 123456.5),
        ("0,125", NUMBER, 0.125),
        ("-$5.00", NUMBER, -5),
        ("5.00-", NUMBER, -5),
        ("(5.00)", NUMBER, -5),
        ("1,234", INTEGER, 1234),
        ("12", {"type": ["integer", "null"]}, 12),
        ("3rd March 2025", DATE, "2025-03-03"),
        ("4. März 2025", DATE, "2025-03-04"),
        ("2025年3月4日", DATE, "2025-03-04"),
        ("eur", {"enum": ["USD", "EUR"]}, "EUR"),
        ("007", {"type": "string"}, "007"),
    ],
)
def test_text_takes_the_schemas_type(text, schema, value):
    assert convert(text, schema) == Converted(value, 1)


@pytest.mark.parametrize(
    ("text", "schema"),
    [
        ("1.2.3", NUMBER),
        ("12 or 13", NUMBER),
        ("12.5", INTEGER),
        ("31/02/2025", DATE),
        ("x", {"type": "array"}),
    ],
)
def test_text_of_another_type_is_refused(text, schema):
    assert convert(text, schema) is None


@pytest.mark.parametrize(
    ("text", "schema", "other", "value"),
    [
        ("03/04/2025", DATE, "Due 04/30/2025", "2025-03-04"),
        ("03/04/2025", DATE, "Due 30/04/2025", "2025-04-03"),
        ("1.234", NUMBER, "Tax 12,50", 1234),
        ("1.234", NUMBER, "Tax 12.50", 1.234),
    ],
)
def test_ambiguous_text_is_unsure_unless_the_document_settles_it(text, schema, other, value):
    assert convert(text, schema).certainty == 0.5
    settled = convert(text, schema, document([text, other]))
    assert (settled.value, settled.certainty > 0.95) == (value, True)


@settings(derandomize=True)
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_is_read_back(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert convert(text, NUMBER) == Converted(cents / 100, 1)


@settings(derandomize=True)
@given(
    st.dates(date(1970, 1, 1), date(2068, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%Y%m%d"]),
)
def test_any_plain_date_is_read_back(day, form):
    assert convert(f"{day:{form}}", DATE).value == day.isoformat()


def test_values_are_the_same_whatever_their_spelling():
    assert same_value(9, "9.00") and same_value("24/03/2025", "2025-03-24") and same_value("A & B", "a&b")
    for one, other in [("1.50", "15.0"), ("03/04/2025", "04/03/2025"), ("007", "7"), (None, ""), ("5", "-5")]:
        assert not same_value(one, other)
