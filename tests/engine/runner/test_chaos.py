from tests.chaos.check import ENV, check


def test_a_short_chaos_check(deploy, mode):
    site = deploy(mode, env=ENV, workers=2, own_postgres=True)
    report = check(site, seed=1, runs=300, rounds=1, seconds=15)
    assert not report.violations, str(report)
