import random

SEED, SMALL, LEARNING, TUNING = 15, 60, 150, 40


def split(rows):
    """The receipts for learning, for tuning, and held out."""
    rows = sorted(rows, key=lambda row: row["document"])
    random.Random(SEED).shuffle(rows)
    return rows[:LEARNING], rows[LEARNING : LEARNING + TUNING], rows[LEARNING + TUNING :]
