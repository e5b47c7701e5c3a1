"""The guarantees, by seeded simulation, against a classifier whose true error is known exactly."""

import math

import numpy as np
import pytest
from scipy.stats import binom

from review.quality.bounds import RISK, Observation, Ranking, fewest, share_of, starting_size, upper_bound
from review.quality.evidence import Evidence

DRAWS = 500
TARGET = 0.02
TOLERATED = RISK + 2 * math.sqrt(RISK * (1 - RISK) / DRAWS)


def draw_sample(random, size, levels=None):
    """Confidence is uniform, and an answer is wrong with a chance of 0.16 (1 - confidence)³."""
    confidence = random.random(size)
    wrong = random.random(size) < 0.16 * (1 - confidence) ** 3
    shown = np.floor(confidence * levels) / levels if levels else confidence
    return list(map(Observation, shown.tolist(), wrong.tolist()))


def true_error(threshold, levels=None):
    lowest = math.ceil(threshold * levels - 1e-9) / levels if levels else threshold
    return 0.04 * (1 - lowest) ** 3


def share_over(thresholds, levels=None):
    return np.mean([each is not None and true_error(each, levels) > TARGET for each in thresholds])


def certified(ranking, risk):
    cut = ranking.certify(TARGET, risk)
    return cut and cut.threshold


def naive(ranking):
    """The lowest threshold at which the sample's own error is within the target."""
    cuts = ranking.cuts(range(20, ranking.size + 1, 20))
    return min((cut.threshold for cut in cuts if cut.wrong <= TARGET * cut.passed), default=None)


@pytest.mark.parametrize("levels", [None, 50], ids=["continuous", "tied"])
def test_the_certified_threshold_keeps_its_promise_and_the_naive_one_does_not(levels):
    random = np.random.default_rng(1)
    samples = (Ranking(draw_sample(random, 1000, levels)) for _ in range(DRAWS))
    sound, guessed = zip(*((certified(each, RISK), naive(each)) for each in samples), strict=True)
    assert share_over(sound, levels) <= TOLERATED
    assert share_over(guessed, levels) > 0.3
    # Certifying nothing would keep the promise too. The best possible coverage is 79%.
    assert np.mean([0 if each is None else 1 - each for each in sound]) > 0.55


def test_repeated_checks_keep_the_promise_only_because_they_share_the_risk():
    random = np.random.default_rng(2)
    target, sizes = 0.1, [round(40 * 1.25**step) for step in range(12)]
    shared, unshared = [], []
    for _ in range(DRAWS):
        # Just over the target at every threshold: each certificate is a false one.
        wrong = random.random(sizes[-1]) < target * 1.001
        sample = [Observation(1.0, each) for each in wrong.tolist()]
        rankings = [Ranking(sample[:size]) for size in sizes]
        shared.append(any(each.certify(target, share_of(n)) for n, each in enumerate(rankings, 1)))
        unshared.append(any(each.certify(target, RISK) for each in rankings))
    assert np.mean(shared) <= RISK
    assert np.mean(unshared) > TOLERATED
    last = [certified(Ranking(draw_sample(random, 2000)), share_of(12)) for _ in range(20)]
    assert np.mean([0 if each is None else 1 - each for each in last]) > 0.5


def test_the_shares_of_all_checks_add_up_to_the_risk():
    spent = sum(map(share_of, range(1, 100_000)))
    assert RISK - 1e-6 < spent < RISK
    assert share_of(1) == RISK / 2


@pytest.mark.parametrize(("wrong", "size"), [(0, 149), (2, 313), (30, 2000), (9, 10)])
def test_the_bound_is_the_exact_binomial_one(wrong, size):
    assert binom.cdf(wrong, size, upper_bound(wrong, size, RISK)) == pytest.approx(RISK)


def test_the_grid_starts_where_two_errors_can_pass_and_never_reads_a_label():
    assert [starting_size(target, share_of(1)) for target in (0.02, 0.05, 0.1)] == [313, 124, 61]
    assert fewest(0, TARGET, share_of(1)) == 183
    for size, start in [(200, 200), (500, 313), (2000, 600)]:
        sample = draw_sample(np.random.default_rng(size), size)
        flipped = [Observation(each.confidence, not each.wrong) for each in sample]
        grid, other = (Ranking(each).grid(TARGET, share_of(1)) for each in (sample, flipped))
        assert (grid[0].passed, grid[-1].passed) == (start, size)
        assert [cut.threshold for cut in grid] == [cut.threshold for cut in other]


def test_a_threshold_passes_exactly_the_steps_that_were_counted():
    random = np.random.default_rng(3)
    scores = [*(1 - 10 ** random.uniform(-16, 0, 300)).tolist(), *[0.5] * 50, 0.0, 1.0, 250.0, 5e-324]
    sample = [Observation(score, bool(random.random() < 0.2)) for score in [*scores, None, None]]
    for cut in Ranking(sample).cuts(range(len(sample) + 1)):
        passing = [
            each for each in sample if each.confidence is not None and each.confidence >= cut.threshold
        ]
        assert (cut.passed, cut.wrong) == (len(passing), sum(each.wrong for each in passing))


def alarm_at(errors):
    evidence = Evidence()
    for wrong in errors.tolist():
        evidence.add(wrong, TARGET)
        if evidence.contradicts:
            return evidence.seen
    return None


def test_watching_after_every_audit_seldom_withdraws_a_true_certificate():
    random = np.random.default_rng(4)
    assert np.mean([alarm_at(random.random(1500) < TARGET) is not None for _ in range(DRAWS)]) <= RISK


def test_a_long_good_record_does_not_hide_a_change():
    random = np.random.default_rng(5)
    chances = np.repeat([0.005, 0.1], [3000, 600])
    alarms = [alarm_at(random.random(3600) < chances) for _ in range(30)]
    assert all(each and each > 3000 for each in alarms)
    assert np.median(alarms) < 3200
