"""All that a node's quality page shows. It reads only the newest labels."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import median

from django.utils.translation import gettext as _

from engine.core.definition.agreement import differing, fields_of
from engine.core.definition.sections import Review
from engine.core.errors import InvalidInput
from engine.flows import versions, withdrawn_now
from engine.web.charts import LineSeries
from review.quality.activity import review_rate
from review.quality.bounds import RISK, Budget
from review.quality.certifying import curve_of
from review.quality.labels import Label, labels
from review.quality.models import Certificate
from review.quality.nodes import find_node, is_mapped
from review.quality.overview import standing_of
from review.quality.publishing import fits, is_in_use
from review.quality.sampling import Sample, take_sample
from review.tasks.words import answer_word
from review.web.quality import plots

NEWEST = 2000

_MOST_CORRECTIONS = 8
_MOST_CHECKS = 50
_LONGEST_VALUE = 80


@dataclass(frozen=True)
class Timing:
    name: str
    count: int
    median: float
    ninth_decile: float


class Report:
    newest = NEWEST

    def __init__(self, flow: str, path: str) -> None:
        self.flow, self.path, self.node = flow, path, find_node(flow, path)
        self.flow_id = versions.current_ids(flow)[0]
        self.policy = self.node.review.policy if self.node.review else Review()
        self.fields = fields_of(self.node)
        self._checks = list(Certificate.objects.filter(flow=self.flow_id, node=path).order_by("-id"))
        self.standing = standing_of(self.node, self._checks, withdrawn=path in withdrawn_now(flow))
        self.fault = ""
        try:
            self.sample = take_sample(self.flow_id, path, self.node, most=NEWEST)
        except InvalidInput as error:
            self.fault, self.sample = str(error), Sample(maker="", model=None, fields=self.fields, draws=[])
        self._own = [each for each in self._checks if each.maker == self.sample.maker]
        self.budget = Budget(len(self._own))

    @property
    def checks(self) -> list[tuple[Certificate, bool]]:
        """Each with whether publishing it would change the flow."""
        return [(each, self._is_new(each)) for each in self._checks[:_MOST_CHECKS]]

    @property
    def may_publish(self) -> bool:
        return self.standing.certificate is not None and self._is_new(self.standing.certificate)

    @property
    def target(self) -> str:
        """To offer for the next check, as a percentage."""
        return f"{(self._checks[0].max_error if self._checks else 0.02) * 100:g}"

    @cached_property
    def simulated(self) -> int:
        return sum(label.simulated for label in self.labels)

    @cached_property
    def labels(self) -> list[Label]:
        return list(islice(labels(self.flow, self.path, drawn=None, newest_first=True), NEWEST))

    @cached_property
    def reliability(self) -> list[LineSeries]:
        return plots.reliability(self.sample.labelled)

    @property
    def plotted(self) -> Certificate | None:
        return self._own[0] if self._own else None

    @cached_property
    def load_against_error(self) -> list[LineSeries]:
        """As of the last check. A bound that moved with each label would invite checking at its dips."""
        if check := self.plotted:
            return plots.load_against_error(check.curve, check.size, check.max_error)
        return plots.load_against_error(curve_of(self.sample.worst_case, RISK), len(self.sample.draws), None)

    @cached_property
    def review_rate(self) -> list[LineSeries]:
        points = review_rate(self.flow_id, self.path, mapped=is_mapped(self.flow, self.path))
        return [LineSeries(_("Steps that went to a person"), points)] if points else []

    @cached_property
    def corrections(self) -> list[tuple[tuple[str, ...], int]]:
        """The field, what was proposed and what the person wrote, with how often."""
        changes = Counter(
            (name, *(answer_word(each.get(name))[:_LONGEST_VALUE] for each in (proposal, label.answer)))
            for label in self.labels
            if (proposal := label.proposal) is not None
            for name in differing(label.answer, proposal, self.fields)
        )
        return list(changes.most_common(_MOST_CORRECTIONS))

    @cached_property
    def timings(self) -> list[Timing]:
        real = [label for label in self.labels if not label.simulated]
        measures = {
            _("From asking to deciding"): [
                (each.decided_at - each.asked_at).total_seconds() for each in real
            ],
            _("With the task on screen"): [each.seconds for each in real if each.seconds is not None],
        }
        return [
            Timing(name, len(times), median(times), sorted(times)[len(times) * 9 // 10])
            for name, times in measures.items()
            if times
        ]

    def _is_new(self, certificate: Certificate) -> bool:
        in_use = is_in_use(certificate, self.node) and certificate.model == self.sample.model
        changes_flow = not in_use or self.standing.reviews_all
        return certificate.stands and changes_flow and "." not in self.path and fits(certificate, self.node)
