"""Has one model of a node's example set answer the audits that its other models were asked."""

from functools import cached_property

from engine import classifier
from engine.core.errors import Fault, InvalidInput, ToolError
from engine.core.states import Reason
from engine.core.values import JsonObject
from engine.models import Example
from review.quality.draws import Drawn
from review.quality.task_documents import documents_of


class Rescorer:
    """`config` is the node's, with the model pinned, and `maker` is the node's fingerprint under it.

    Nothing trains on a drawn step, unless someone has imported its input as an example by hand. Such a step
    is left out.
    """

    def __init__(self, tool: str, config: JsonObject, maker: str) -> None:
        self._config, self._maker = config, maker
        self._answer = self._extract if tool == "extract" else self._classify

    def rescore(self, batch: list[Drawn]) -> list[Drawn]:
        others = [each for each in batch if each.task.maker != self._maker]
        try:
            answered = self._answer(others) if others else []
        except ToolError as error:
            raise InvalidInput(Fault(("model",), str(error))) from None
        own = [each for each in batch if each.task.maker == self._maker]
        return sorted([*own, *answered], key=lambda each: each.task.pk)

    def _classify(self, batch: list[Drawn]) -> list[Drawn]:
        texts = ((each, (each.task.input or {}).get("text")) for each in batch)
        unseen = [(each, t) for each, t in texts if isinstance(t, str) and t.strip() not in self._examples]
        answers = classifier.predict(self._config["examples"], self._config["model"], [t for _, t in unseen])
        return [
            each.proposing(answer, self._maker, passable=each.task.passable)
            for (each, _), answer in zip(unseen, answers, strict=True)
        ]

    def _extract(self, batch: list[Drawn]) -> list[Drawn]:
        documents = documents_of({each.task.pk: each.task.input for each in batch})
        # A step that failed names no model, and would fail with any. Its document may be unreadable.
        failed = [each for each in batch if "model" not in (each.task.output or {})]
        unseen = [
            (each, document)
            for each in batch
            if "model" in (each.task.output or {})
            and (document := documents.get(each.task.pk))
            and document.sha256 not in self._examples
        ]
        answers = classifier.extract_stored([document for _, document in unseen], self._config)
        # Where the other model asked for a person because it missed a field, this one may pass, and err.
        return failed + [
            each.proposing(
                answer.output,
                self._maker,
                passable=(each.task.passable or each.task.cause == Reason.REQUESTED) and not answer.faults,
            )
            for (each, _), answer in zip(unseen, answers, strict=True)
        ]

    @cached_property
    def _examples(self) -> set[str]:
        """The set's texts, or the digests of its documents."""
        examples = Example.objects.filter(example_set__name=self._config["examples"])
        return {digest or text.strip() for text, digest in examples.values_list("text", "document__sha256")}
