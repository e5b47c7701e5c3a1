import pytest


@pytest.fixture
def file_of(users):
    """Uploads a file as a user, and returns its reference."""
    from engine.attachments import upload

    return lambda who, name="a.txt": upload(users[who], f"content of {name}".encode(), name).reference


@pytest.fixture
def readers(api_as, users):
    """The names of the users who get an attachment's bytes."""
    apis = {name: api_as(name) for name in users}

    def readers(reference):
        replies = {name: api.get(f"/attachments/{reference['attachment']}") for name, api in apis.items()}
        assert {reply.status_code for reply in replies.values()} <= {200, 404}
        return {name for name, reply in replies.items() if reply.status_code == 200 and reply.getvalue()}

    return readers


@pytest.fixture
def start(admin, work):
    """Publishes the nodes, starts a run as the admin, and returns it once it can go no further."""

    def start(nodes, input=None, name="files", **flow):
        run = admin.start(admin.publish({"name": name, "nodes": nodes, **flow}), input)
        work()
        return admin.run(run)

    return start
