import pytest

from engine.flows.folders import InvalidFiles, check_folder, read_folder

LEAF = "name: leaf\nnodes: {a: {tool: echo}}\n"


def runs(name, inner):
    return f"name: {name}\nnodes:\n  a: {{flow: {inner}}}\n"


def folder_of(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_folder(root)


def test_sub_flows_come_first_and_other_files_are_set_apart(tmp_path):
    files = {"a.yaml": runs("top", "middle"), "b.yml": runs("middle", "leaf"), "more/c.yaml": LEAF}
    files |= {"q.yaml": "kind: queue", "a.test.yaml": "{", ".ci/x.yaml": "{", "notes.txt": "{"}
    folder = folder_of(tmp_path, files)
    assert list(check_folder(folder, standalone=True)) == ["leaf", "middle", "top"]
    assert [file.path.name for file in folder.others] == ["q.yaml"]
    assert folder.tests == [tmp_path / "a.test.yaml"]


def test_a_sub_flow_may_be_a_published_one(tmp_path, api_as):
    api_as("admin").publish(LEAF)
    folder = folder_of(tmp_path, {"a.yaml": runs("top", "leaf")})
    assert list(check_folder(folder)) == ["top"]
    with pytest.raises(InvalidFiles, match="Unknown flow 'leaf'"):
        check_folder(folder, standalone=True)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.yaml": LEAF, "b.yaml": LEAF}, "b.yaml: line 1: name: a.yaml also defines the flow 'leaf'."),
        ({"a.yaml": runs("x", "y"), "b.yaml": runs("y", "x")}, "a.yaml: line 2: nodes: Flows cannot run one"),
        ({"a.yaml": "a: [\n"}, "a.yaml: line 2: Not valid YAML"),
        ({"a.yaml": b"\xff"}, "a.yaml: It is not UTF-8 text (byte 0)."),
        ({"a.yaml": "[1]"}, "a.yaml: line 1: "),
        (
            {"a.yaml": runs("x", "leaf"), "b.yaml": LEAF.replace("echo", "eco")},
            "b.yaml: line 2: nodes.a.tool",
        ),
    ],
)
def test_a_fault_is_reported_once_with_its_file_and_line(tmp_path, files, said):
    with pytest.raises(InvalidFiles) as refusal:
        check_folder(folder_of(tmp_path, files), standalone=True)
    (fault,) = refusal.value.faults
    assert str(fault).replace(f"{tmp_path}/", "").startswith(said)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InvalidFiles, match="gone: It cannot be read: No such file"):
        read_folder(tmp_path / "gone")
