import pytest

from engine.actors import SYSTEM
from engine.core.errors import Conflict
from engine.flows.versions import current_version
from engine.tools.llm import Llm
from review.quality.certifying import certify
from review.quality.publishing import publish_certificate

FLOW = """\
name: triage
nodes:
  judge:
    tool: llm
    config:
      schema: {type: object, properties: {label: {type: string}}}
    review: {below: 0.9, audit: 1}
"""


def test_a_certificate_belongs_to_the_method_of_its_confidence(audits, monkeypatch, settings, sign_in):
    async def answer_with_the_input(self, input_data, context):
        return input_data

    settings.TOOLSNODE_LLM_URL = "http://127.0.0.1/v1"
    monkeypatch.setattr(Llm, "execute", answer_with_the_input)
    audits.publish(FLOW)
    audits.label(17, confidence_method="logprobs")
    certificate = certify("triage", "judge", 0.2, user=SYSTEM)
    assert ">Certified, not published<" in sign_in("operator").get("/quality/").text

    audits.label(2, confidence_method="agreement", wrong=True)
    assert audits.certify()["labels"] == 2

    publish_certificate(certificate, SYSTEM)
    assert current_version("triage").definition["nodes"]["judge"]["config"]["confidence"] == "logprobs"
    assert ">Certified<" in sign_in("operator").get("/quality/").text
    assert audits.certify()["labels"] == 17

    audits.publish(FLOW.replace("config:", "config:\n      confidence: agreement"))
    with pytest.raises(Conflict, match="has changed"):
        publish_certificate(certificate, SYSTEM)
