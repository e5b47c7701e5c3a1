from engine.flows import publish_flow
from engine.models import Flow

SOURCE = "name: greet\nnodes:\n  a: {tool: echo}  # kept\n"
ADMIN = "/admin/engine/flow"


def test_publishing_keeps_the_text_the_note_and_the_author(visit):
    response = visit("admin").post(f"{ADMIN}/add/", {"source": SOURCE, "note": "First go"}, follow=True)
    version = Flow.objects.get().current
    assert (version.source, version.note, version.published_by.username) == (SOURCE, "First go", "admin")
    assert "Published greet v1" in response.text
    assert "greet" in visit("admin").get(f"{ADMIN}/").text


def test_faults_have_their_line_and_path_and_the_text_stays(visit):
    response = visit("admin").post(f"{ADMIN}/add/", {"source": SOURCE.replace("echo", "ecko")})
    assert response.status_code == 422
    assert "line 3 · nodes.a.tool" in response.text
    assert "ecko}  # kept" in response.text
    assert not Flow.objects.exists()


def test_a_flow_is_neither_renamed_nor_overwritten_unawares(visit):
    first, client = publish_flow(SOURCE), visit("admin")
    edit = f"{ADMIN}/{first.flow_id}/change/"
    assert "cannot be renamed" in client.post(edit, {"source": SOURCE.replace("greet", "wave")}).text
    assert "already a flow" in client.post(f"{ADMIN}/add/", {"source": SOURCE}).text
    second = publish_flow(SOURCE.replace("a:", "b:"))
    assert "while you were editing" in client.post(edit, {"source": SOURCE, "base": first.pk}).text
    assert Flow.objects.get().current == second


def test_only_an_unused_flow_can_be_deleted(visit, run_of):
    run_of({"a": {"tool": "echo"}}, name="ran")
    publish_flow(SOURCE)
    publish_flow({"name": "outer", "nodes": {"a": {"flow": "greet"}}})
    for name, status in {"ran": 403, "greet": 403, "outer": 302}.items():
        url = f"{ADMIN}/{Flow.objects.get(name=name).pk}/delete/"
        assert visit("admin").post(url, {"post": "yes"}).status_code == status
    assert [flow.name for flow in Flow.objects.all()] == ["greet", "ran"]
