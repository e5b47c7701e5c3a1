"""Stores the results that reruns have replaced. Each is a row of its own, and is never written again."""

from collections.abc import Iterable

from engine.core.scheduling.steps import StepData
from engine.models import EarlierResult

_ROWS_A_STATEMENT = 500
_CHARACTERS_A_STATEMENT = 8_000_000


def store_replaced_results(steps: Iterable[tuple[str, StepData]]) -> None:
    """Takes pairs of a run's id and a step. Call it in the transaction that writes those steps."""
    rows: list[EarlierResult] = []
    size = 0
    for run_id, step in steps:
        for result in step.replaced:
            content = result.content()
            rows.append(
                EarlierResult(
                    run_id=run_id, step=step.name, size=len(content), facts=result.facts, content=content
                )
            )
            size += len(content)
            if size >= _CHARACTERS_A_STATEMENT or len(rows) >= _ROWS_A_STATEMENT:
                EarlierResult.objects.bulk_create(rows)
                rows, size = [], 0
    EarlierResult.objects.bulk_create(rows)
