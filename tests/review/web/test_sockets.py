import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.review.flows import pausing_flow


def test_a_socket_shows_only_the_tasks_of_ones_queues(shared_deployment):
    deployment = shared_deployment("embedded")
    api = deployment.api("admin")
    flow = api.publish(pausing_flow("review_sockets", review={"priority": 1000}))
    [task] = api.tasks(api.wait(api.start(flow, {"text": "for the default queue only"}), "waiting"))
    cookies = {name: deployment.cookies(name) for name in ("viewer", "reviewer", "outsider")}

    def first_message(name, path):
        cookie = "; ".join(f"{key}={value}" for key, value in cookies.get(name, {}).items())
        url = deployment.url.replace("http", "ws") + path
        with connect(url, origin=deployment.url, additional_headers={"Cookie": cookie}, proxy=None) as socket:
            return socket.recv(timeout=30)

    own = f"/ws/inbox/{task['id']}/"
    for name in ("viewer", "reviewer"):
        assert "for the default queue only" in first_message(name, "/ws/inbox/")
        assert f"#state-{task['id']}" in first_message(name, own)
    assert "for the default queue only" not in first_message("outsider", "/ws/inbox/")
    for name, path in [
        ("outsider", own),
        ("outsider", "/ws/inbox/?queue=default"),
        (None, own),
        (None, "/ws/inbox/"),
    ]:
        with pytest.raises(InvalidStatus, match="403"):
            first_message(name, path)
    api.decide(task)
