from django.db import OperationalError

from engine.runtime import leases
from tests.support.waiting import until


def test_renewal_goes_on_after_a_database_error(settings):
    settings.TOOLSNODE_LEASE_SECONDS = 0.03
    calls = []

    def renew():
        calls.append(None)
        raise OperationalError

    with leases.renewing(renew):
        until(lambda: len(calls) >= 2)
    assert len(calls) >= 2
