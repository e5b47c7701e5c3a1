from tests.chaos.check import ENV, check


def test_a_short_chaos_check(deploy, mode):
    site = deploy(mode, env=ENV, start=False, own_postgres=True)
    site.start(workers=2, web_processes=2)
    report = check(site, seed=1, runs=300, rounds=1, seconds=15)
    assert not report.violations, str(report)
