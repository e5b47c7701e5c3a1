from dataclasses import replace
from datetime import date

import pytest

from engine.classifier.archive import read_arrays, write_arrays
from engine.extraction import FieldModel, locate, train
from tests.engine.extraction.forms import SUPPLIERS, document, invoice


@pytest.fixture(scope="module")
def trained():
    return train([invoice(seed, order=seed % 4 > 0, confidence=0.98) for seed in range(16)])


def values(model, doc, schemas=None):
    return {name: found.value for name, found in model.predict(doc, schemas).items()}


def test_three_examples_are_enough_but_give_little_confidence():
    model = train([invoice(seed) for seed in range(3)])
    doc, labels = invoice(50, supplier=("Granite Print Works", "9 Castle Hill", "Hull HU1 2AA"))
    assert values(model, doc) == labels
    assert max(found.confidence for found in model.predict(doc).values()) <= 0.8


@pytest.mark.parametrize("seed", range(100, 112))
def test_each_value_is_right_and_its_source_shows_it(trained, seed):
    doc, labels = invoice(seed, order=seed % 2 > 0, pages=1 + seed % 3, marks=(",.", ".,")[seed % 4 // 2])
    assert values(trained, doc) == {name: label for name, label in labels.items() if label is not None}
    for found in trained.predict(doc).values():
        source = locate(doc, found.value)
        assert (found.page, found.box) == (source.page, source.box)
    assert trained.predict(doc)["total"].page == len(doc.pages)


def test_a_page_on_its_side_is_read_and_its_sources_lie_as_it_does(trained):
    def turn(box):
        return box[1], 1 - box[2], box[3], 1 - box[0]

    doc, labels = invoice(50)
    lines = tuple(replace(line, box=turn(line.box)) for line in doc.pages[0].lines)
    sideways = replace(doc, pages=(replace(doc.pages[0], width=800, height=600, lines=lines),))
    assert values(trained, sideways) == labels
    assert trained.predict(sideways)["number"].box == pytest.approx(turn(trained.predict(doc)["number"].box))


def test_a_value_in_the_middle_of_a_long_document_is_learned_and_found():
    def contract(number):
        pages = [[f"Clause {page}{row}" for row in range(30)] for page in range(9)]
        pages[4][number % 30] = f"Reference: K-{number}"
        return document(*pages), {"reference": f"K-{number}"}

    found = train([contract(number) for number in (311, 452, 768)]).predict(contract(905)[0])["reference"]
    assert (found.value, found.page) == ("K-905", 5)


def test_labels_of_digits_may_be_amounts_or_identifiers():
    def lease(n):
        return document([f"Lease 00{n}7", f"Rent {n},200.00", "Deposit 950.00"]), {
            "id": f"00{n}7",
            "rent": f"{n}200",
        }

    assert values(train([lease(n) for n in (1, 2, 3)]), lease(4)[0]) == {"id": "0047", "rent": "4,200.00"}


def test_absence_is_sure_only_if_examples_showed_it(trained):
    doc, _ = invoice(50, order=False)
    assert trained.read(doc).absent["order"] > 0.7
    assert train([invoice(seed) for seed in range(8)]).read(doc).absent["order"] <= 0.5


def test_a_field_that_is_left_out_teaches_nothing():
    examples = [invoice(seed) for seed in range(12)]
    for _, labels in examples[3:]:
        del labels["order"]
    doc, labels = invoice(50)
    assert values(train(examples), doc)["order"] == labels["order"]


def test_a_later_label_of_the_same_document_holds():
    first = [(invoice(seed)[0], {"code": invoice(seed)[1]["order"]}) for seed in range(3)]
    corrected = [(invoice(seed)[0], {"code": invoice(seed)[1]["number"]}) for seed in range(3)]
    doc, labels = invoice(50)
    assert values(train(first + corrected), doc) == {"code": labels["number"]}


def test_a_blank_document_and_an_unlearned_field_are_absent_without_confidence(trained):
    assert set(trained.read(document([])).absent.values()) == {0}
    assert trained.read(invoice(50)[0], {"colour": {"type": "string"}}).absent == {"colour": 0}


def test_labels_that_no_document_shows_find_nothing():
    model = train([(invoice(seed)[0], {"approver": "Accounts payable"}) for seed in range(4)])
    reading = model.read(invoice(50)[0])
    assert (reading.found, model.accuracy) == ({}, 0)
    assert reading.absent["approver"] < 0.5


def test_a_known_value_mends_a_slip_of_ocr_but_not_a_word_a_digit_or_a_pdfs_own_text():
    def misread(seed, **options):
        name, street, town = SUPPLIERS[seed % 3]
        doc, _ = invoice(seed, supplier=(name.replace("l", "i", 1), street, town), **options)
        return doc, invoice(seed)[1]

    model = train([(misread if seed % 2 else invoice)(seed, confidence=0.9) for seed in range(12)])
    assert values(model, misread(51, confidence=0.9)[0])["supplier"] == "Northern Paper Mills Ltd"
    assert values(model, misread(51)[0])["supplier"] == "Northern Paper Miils Ltd"
    for name in ("Northern Paper Mills Ltd East", "Northern Paper Mills B Ltd", "Northern Paper Mills Inc"):
        other, _ = invoice(51, supplier=(name, *SUPPLIERS[0][1:]), confidence=0.9)
        assert values(model, other)["supplier"] in other.text
    moved, labels = invoice(
        51, supplier=(SUPPLIERS[0][0], "16 Harbour Road", "Leeds LS1 4AB"), confidence=0.9
    )
    assert values(model, moved)["address"] == labels["address"]


@pytest.mark.parametrize("dates", ["%d/%m/%Y", "%m/%d/%Y"])
def test_the_order_of_day_and_month_is_learned(dates):
    model = train([invoice(seed, dates=dates) for seed in range(8)])
    found = model.predict(invoice(50, dates=dates, day=date(2025, 3, 4))[0])["date"]
    assert (found.value, found.confidence > 0.7) == ("2025-03-04", True)


def test_an_ambiguous_date_is_unsure_if_no_example_settles_it():
    model = train([invoice(seed, dates="%d %b %Y") for seed in range(8)])
    assert model.predict(invoice(50, day=date(2025, 3, 4))[0])["date"].confidence <= 0.5


def test_a_schema_chooses_the_fields_and_their_types(trained):
    doc, labels = invoice(50, day=date(2025, 3, 24))
    schemas = {"date": {"type": "string"}, "total": {"type": "number"}, "supplier": {"type": "number"}}
    assert values(trained, doc, schemas) == {"date": "24/03/2025", "total": labels["total"]}


def test_a_stored_model_reads_the_same(trained):
    stored = FieldModel.from_arrays(read_arrays(write_arrays(trained.to_arrays())))
    doc, _ = invoice(50, order=False)
    assert (stored.read(doc), stored.accuracy) == (trained.read(doc), trained.accuracy)
