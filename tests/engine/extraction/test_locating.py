import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.extraction import Locator, locate, train
from tests.engine.extraction.forms import document

DOCUMENT = document(
    ["Müller & Söhne GmbH", ("Hafenstraße 14", "Invoice No:INV-2041"), ("20457 Hamburg", "Date: 24.03.2025")],
    [
        ("Paper", "2"),
        ("Toner", "2"),
        ("Discount", "-5,00"),
        ("Total", "€1.234,50"),
        "Northem Paper Mills Ltd",
    ],
)


@pytest.mark.parametrize(
    ("value", "page"),
    [
        ("MULLER & SOHNE GMBH", 1),
        ("Hafenstrasse 14, 20457 Hamburg", 1),
        ("INV 2041", 1),
        ("2025-03-24", 1),
        ("March 24, 2025", 1),
        (1234.5, 2),
        ("1,234.50", 2),
        (-5, 2),
    ],
)
def test_a_value_is_found_in_another_spelling(value, page):
    source = locate(DOCUMENT, value)
    assert (source.page, source.match) == (page, 1)


@pytest.mark.parametrize(
    "value",
    [
        "INV-2047",
        "INV-204",
        "Hafenstraße 16, 20457 Hamburg",
        "Acme GmbH",
        "Northem Paper Mills Ltd Co KG",
        "2025-03-25",
        "Ham",
        "",
        234.5,
        123450,
        "123450",
        5,
        24.03,
        True,
        None,
        ["Paper"],
    ],
)
def test_an_invented_value_is_not_found(value):
    assert locate(DOCUMENT, value) is None


def test_misread_text_matches_less_well():
    assert 0.85 <= locate(DOCUMENT, "Northern Paper Mills Ltd").match < 1


def test_the_box_covers_the_value_and_not_its_label():
    assert locate(DOCUMENT, "INV-2041").box == pytest.approx((0.66, 0.05, 0.74, 0.07))


def test_of_repeated_values_the_nearest_is_taken():
    locator = Locator(DOCUMENT)
    toner = locator.locate("Toner")
    assert locator.locate(2, near=toner).box[1] == toner.box[1] != locator.locate(2).box[1]


texts = st.text(max_size=20) | st.text("0123456789.,-/ :()aM€²٣", max_size=20)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(texts, max_size=6), texts | st.floats() | st.integers())
def test_any_text_gives_sources_on_the_page(rows, label):
    doc = document(rows)
    model = train([(doc, {"any": label, "first": rows[0] if rows else None})])
    for source in filter(None, [locate(doc, label), *model.predict(doc).values()]):
        left, top, right, bottom = source.box
        assert source.page == 1 and 0 <= left < right <= 1 and 0 <= top < bottom <= 1
