from engine.flows.editing.view import describe


def test_the_editor_lists_warnings_which_are_not_faults(db):
    shown = describe("name: f\nnodes:\n  ask: {tool: human, review: {queue: nobody}}\n", None, "")
    assert shown["faults"] == []
    assert "1 warning" in shown["summary"]
    assert 'data-warning data-line="3"' in shown["summary"]
