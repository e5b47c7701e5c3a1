import asyncio

import pytest
from django.contrib.auth.models import Permission

from engine import Deferred, ToolError
from tests.engine.middleware.onions import Recorder, onion


def test_a_permission_is_asked_before_the_cache_and_can_be_granted_though_no_app_declares_it(users):
    call, user = onion(Recorder(permission="billing.refund"), cache_ttl=60), users["operator"]
    assert asyncio.run(call({"n": 1})) == {"n": 1}
    with pytest.raises(ToolError, match=r"needs the permission 'billing\.refund'") as caught:
        asyncio.run(call({"n": 1}, user_id=user.id))
    assert (caught.value.kind, caught.value.retryable) == ("permission", False)

    user.user_permissions.add(Permission.objects.get(content_type__app_label="billing", codename="refund"))
    assert asyncio.run(call({"n": 1}, user_id=user.id)) == {"n": 1}


def test_an_inactive_or_deleted_user_has_no_rights(users):
    call, admin = onion(Recorder(permission="billing.refund")), users["admin"]
    assert asyncio.run(call(user_id=admin.id)) == {}
    admin.is_active = False
    admin.save()
    for user_id in (admin.id, 10**6):
        with pytest.raises(ToolError, match="permission"):
            asyncio.run(call(user_id=user_id))


async def test_each_user_has_a_quota_of_their_own_over_all_nodes():
    recorder = Recorder(quota="3/day")
    calls = [onion(recorder, node=f"n{n}")(user_id=user) for n in range(5) for user in (1, 2, None)]
    refusals = [each for each in await asyncio.gather(*calls, return_exceptions=True) if each != {}]
    assert len(recorder.inputs) == 3 + 3 + 5
    assert [(each.kind, each.retry_after > 86_000) for each in refusals] == [("quota", True)] * 4


async def test_a_deferred_attempt_is_charged_once():
    recorder = Recorder(Deferred(5, {"own": 1}), quota="1/day")
    call, memo = onion(recorder), {}
    for _ in range(3):
        with pytest.raises(Deferred) as caught:
            await call(user_id=1, memo=memo)
        memo = call.context.memo | caught.value.memo
    assert call.context.memo == {"own": 1}
    with pytest.raises(ToolError, match="quota of 1/day"):
        await call(user_id=1)
