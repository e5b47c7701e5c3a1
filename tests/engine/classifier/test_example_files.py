import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from engine.classifier.example_files import read_examples
from engine.core.errors import InvalidInput
from engine.models import Example, ExampleSet

TITLED = "Exported:Monday\nSaid:Mood\nhooray:happy\nalas:sad\n"


def test_one_exported_label_is_unwrapped_and_several_are_a_bad_row():
    table = b'text\tlabel\na\t["happy"]\nb\t[\'sad\']\nc\t{"choices": ["calm"]}\nd\t[spam]\ne\t[3]\n'
    assert [label for _, label in read_examples(io.BytesIO(table), "a.tsv")] == [
        "happy",
        "sad",
        "calm",
        "[spam]",
        "3",
    ]
    assert read_examples(io.BytesIO(b'{"text": "a", "label": ["happy"]}'), "a.jsonl") == [("a", "happy")]
    with pytest.raises(InvalidInput, match=r"line 2: label: It holds 2 labels.*\nline 3: label: It is empty"):
        read_examples(io.BytesIO(b'text\tlabel\na\t["x", "y"]\nb\t[]\n'), "a.tsv")


def test_the_command_says_how_it_read_the_file_and_takes_each_choice(db, tmp_path):
    (file := tmp_path / "a.csv").write_text(TITLED)
    with pytest.raises(CommandError, match="--header-line"):
        call_command("examples", "import", "moods", file, stderr=io.StringIO())
    choices = ["--header-line=2", "--separator=:", "--text-column=Said", "--label-column=Mood"]
    call_command("examples", "import", "moods", file, *choices, stderr=(said := io.StringIO()))
    assert said.getvalue() == "Header line: 2. Separator: :.\nPassed over, above the header: line 1.\n"
    assert Example.objects.count() == 2


def test_the_admin_previews_the_choices_before_importing(client, users):
    def send(**fields):
        file = SimpleUploadedFile("a.csv", TITLED.replace(":", "\t").encode())
        choices = {"header_line": 2, "separator": "tab", "text_column": "Said", "label_column": "Mood"}
        return client.post(
            "/admin/engine/exampleset/add/", {"file": file, **choices, **fields}, follow=True
        ).text

    client.force_login(users["admin"])
    preview = send(preview="on")
    assert "Exported · Monday" in preview and "hooray" in preview
    assert "No column is named" in send(preview="on", header_line=1)
    assert not ExampleSet.objects.exists()
    assert "Header line: 2 · Separator: Tab · Passed over, above the header: line 1" in send(name="moods")
