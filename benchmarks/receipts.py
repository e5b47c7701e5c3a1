"""Fields from scanned receipts: `python -m benchmarks.receipts FOLDER`, with the scans and labels.csv."""

import argparse
import csv
import json
import os
import random
import re
import time
from collections import namedtuple
from pathlib import Path

import django

from engine.documents.lines import Document
from engine.extraction import train

SEED, SMALL, LEARNING, TUNING = 15, 60, 150, 40
NEVER_HELD_OUT = 60  # The OCR's settings were chosen on some of the first receipts.
FOLDS = 5
THRESHOLDS = (0.5, 0.8, 0.9)
SCHEMAS = {name: {"type": "string"} for name in ("company", "date", "address")} | {
    "total": {"type": "number"}
}

Answer = namedtuple("Answer", "right confidence")


def split(rows):
    """The receipts for learning, for tuning, and held out."""
    rows = sorted(rows, key=lambda row: row["document"])
    rng = random.Random(SEED)
    held_out = rng.sample(rows[NEVER_HELD_OUT:], len(rows) - LEARNING - TUNING)
    others = [row for row in rows if row not in held_out]
    rng.shuffle(others)
    return others[:LEARNING], others[LEARNING:], held_out


def read_scan(path):
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "toolsnode_site.settings")
    django.setup()
    from engine.documents import read_file

    return read_file(path, path.name)


def examples_of(rows, folder, cache):
    examples = []
    for row in rows:
        scan = folder / row["document"]
        cached = cache and cache / f"{scan.stem}.json"
        if cached and cached.exists():
            document = Document.from_json(json.loads(cached.read_text()))
        else:
            document = read_scan(scan)
            if cached:
                cache.mkdir(parents=True, exist_ok=True)
                cached.write_text(json.dumps(document.to_json()))
        examples.append((document, {name: row[name] for name in SCHEMAS}))
    return examples


def is_right(name, value, label):
    """A text is right if its letters and digits match in any case, and a total if its amount does."""
    if value is None or not label:
        return value is None and not label
    if name == "total":
        return value == float(re.sub(r"[^\d.-]", "", label))
    return re.sub(r"[\W_]", "", value).casefold() == re.sub(r"[\W_]", "", label).casefold()


def answer(model, document, labels):
    reading = model.read(document, SCHEMAS)
    results = {name: (found.value, found.confidence) for name, found in reading.found.items()}
    results |= {name: (None, confidence) for name, confidence in reading.absent.items()}
    return {
        name: Answer(is_right(name, value, labels[name]), sure) for name, (value, sure) in results.items()
    }


def cross_validate(examples, size):
    for fold in range(FOLDS):
        others = [example for number, example in enumerate(examples) if number % FOLDS != fold]
        model = train(random.Random(fold).sample(others, size))
        yield from (answer(model, *example) for example in examples[fold::FOLDS])


def report(size, receipts):
    def share(answers):
        return f"{sum(each.right for each in answers) / len(answers):.1%}"

    fields = [each for receipt in receipts for each in receipt.values()]
    whole = [Answer(*map(min, zip(*receipt.values(), strict=True))) for receipt in receipts]
    print(f"Learning from {size}, on {len(receipts)} receipts: {share(fields)} of fields right")
    by_field = [f"{name} {share([receipt[name] for receipt in receipts])}" for name in SCHEMAS]
    print(f"  {', '.join(by_field)}; all four {share(whole)}")
    for threshold in THRESHOLDS:
        for what, answers in (("fields", fields), ("receipts", whole)):
            passed = [each for each in answers if each.confidence >= threshold]
            wrong = sum(not each.right for each in passed)
            print(
                f"  At {threshold}, {len(passed) / len(answers):.1%} of {what} pass, "
                f"and {wrong} of those {len(passed)} are wrong ({wrong / max(1, len(passed)):.1%})"
            )


def time_pages(scans):
    """Learns from the very pages that it times, so that no others need OCR."""
    read_scan(scans[0][0])  # Loads the OCR models.
    began = time.perf_counter()
    examples = [(read_scan(path), labels) for path, labels in scans]
    read = time.perf_counter()
    model = train(examples)
    trained = time.perf_counter()
    for document, _ in examples:
        model.read(document, SCHEMAS)
    extraction = (time.perf_counter() - trained) / len(scans)
    print(f"A page takes {(read - began) / len(scans):.2f} s of OCR and {extraction:.3f} s of extraction")
    print(f"Training on {len(scans)} takes {trained - read:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="a folder that keeps each scan's OCR")
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[SMALL, LEARNING], help="how many to learn from"
    )
    parser.add_argument("--tune", action="store_true", help="cross-validate, without the held-out receipts")
    parser.add_argument("--time", type=int, metavar="PAGES", help="only time this many pages")
    options = parser.parse_args()
    with (options.folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        learning, tuning, held_out = split(csv.DictReader(file))
    if options.time:
        rows = learning[: options.time]
        time_pages(
            [(options.folder / row["document"], {name: row[name] for name in SCHEMAS}) for row in rows]
        )
        return
    known = examples_of(learning, options.folder, options.cache)
    others = examples_of(tuning if options.tune else held_out, options.folder, options.cache)
    for size in options.sizes:
        if options.tune:
            report(size, list(cross_validate(known + others, size)))
        else:
            model = train(known[:size])
            report(size, [answer(model, *example) for example in others])


if __name__ == "__main__":
    main()
