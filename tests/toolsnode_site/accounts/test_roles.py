import pytest
from django.contrib.auth.models import Group, Permission

from toolsnode_site.models import User

READ = {"engine.view_flow", "engine.view_run", "review.view_task"}
OPERATE = READ | {"engine.operate_run", "review.decide_task", "review.manage_task"}
ALL = OPERATE | {"engine.change_flow"}


@pytest.mark.parametrize(
    ("role", "granted"),
    [("viewer", READ), ("reviewer", {"review.decide_task"}), ("operator", OPERATE), ("admin", ALL)],
)
def test_a_role_settles_permissions_without_a_query(users, django_assert_num_queries, role, granted):
    with django_assert_num_queries(0):
        assert {name for name in ALL if users[role].has_perm(name)} == granted
    users[role].is_active = False
    assert not any(users[role].has_perm(name) for name in ALL)


def test_a_group_grants_other_permissions_but_does_not_widen_a_role(users):
    group = Group.objects.create(name="payments")
    group.permissions.set(Permission.objects.filter(codename__in=["add_group", "operate_run"]))
    users["viewer"].groups.add(group)
    assert users["viewer"].has_perm("auth.add_group")
    assert not users["viewer"].has_perm("engine.operate_run")
    assert not users["operator"].has_perm("auth.add_group")


def test_a_superuser_is_an_admin(db):
    assert User.objects.create_superuser("root").role == "admin"


@pytest.mark.parametrize(
    ("role", "start", "admin_status"),
    [
        ("admin", "/", 200),
        ("operator", "/", 302),
        ("reviewer", "/inbox/", 302),
        ("viewer", "/", 302),
    ],
)
def test_each_role_starts_where_it_works_and_only_admins_reach_the_admin(
    client, users, role, start, admin_status
):
    client.force_login(users[role])
    assert client.get("/", follow=True).request["PATH_INFO"] == start
    assert client.get("/admin/toolsnode_site/user/").status_code == admin_status


def test_a_visitor_signs_in_and_out(client, users):
    assert client.get("/").url == "/login/?next=/"
    assert client.post("/login/", {"username": "viewer", "password": "wrong"}).status_code == 200
    form = {"username": "viewer", "password": "only-for-tests", "next": "https://example.com/"}
    assert client.post("/login/", form).url == "/"
    assert client.get("/logout/").status_code == 405
    assert client.post("/logout/").url == "/login/"
    assert client.get("/").url == "/login/?next=/"
