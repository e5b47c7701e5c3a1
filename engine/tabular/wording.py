"""A file's faults as JSON that can be stored, and as sentences in the reader's language."""

from dataclasses import asdict, replace

from django.utils.translation import gettext as _

from engine.core.errors import Fault, Rule, printable
from engine.core.values import JsonObject
from engine.fault_wording import worded
from engine.tabular.problems import Problem


def as_json(fault: Fault) -> JsonObject:
    path = tuple(printable(part) if isinstance(part, str) else part for part in fault.path)
    return asdict(replace(fault, path=path, message=printable(fault.message[:2000])))


def from_json(stored: JsonObject) -> Fault:
    rule = stored["rule"] and Rule(**stored["rule"])
    fields: JsonObject = {**stored, "path": tuple(stored["path"]), "rule": rule}
    return Problem(**fields) if "code" in fields else Fault(**fields)


def sentence_of(fault: Fault) -> str:
    """What to fix, and where, in the current language."""
    said = replace(fault, message=fault.translated) if isinstance(fault, Problem) else worded(fault)
    text = str(replace(said, line=None))
    return _("Line %(line)s: %(fault)s") % {"line": fault.line, "fault": text} if fault.line else text
