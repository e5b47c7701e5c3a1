import re

from engine.actors import SYSTEM
from engine.core.definition import sections
from engine.flows import versions


def test_the_reference_names_every_key_and_its_examples_run(site, pytestconfig):
    text = (pytestconfig.rootpath / "docs" / "flows.md").read_text()
    for section in (sections.Flow, sections.Node, sections.Review, sections.Retry):
        assert [key for key in section.model_fields if f"`{key}`" not in text] == []
    for example in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        versions.publish_flow(example, user=SYSTEM)

    run = site.settle(site.api.start("triage_all", {"texts": ["Hello", "", "word " * 20]}))
    run = site.decide(run, "each[2].long", "edit", output={"label": "slow"})
    assert run["output"] == {"labels": ["quick", "slow"]}
    refund = site.settle(site.api.start("refund", {"order": "A1", "amount": 5000}))
    assert site.tasks(refund)["pay"]["prompt"] == "Refund 5000 on order A1?"
