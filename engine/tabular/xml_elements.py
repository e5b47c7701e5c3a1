"""Reads the elements of a workbook's XML one at a time, and refuses one that is too large to hold."""

from collections.abc import Callable, Iterator
from typing import IO, Any

from openpyxl.xml.functions import iterparse

from engine.core.errors import InvalidInput


def elements(
    source: IO[bytes], tag: str, *, most_inside: int, too_large: Callable[[], InvalidInput]
) -> Iterator[Any]:
    """Each element with this tag, whole. Reading ends with the element that holds them."""
    open_elements: list[Any] = []
    holder, count = None, 0
    for event, element in iterparse(source, events=("start", "end")):
        if event == "start":
            open_elements.append(element)
            if (count := count + 1) > most_inside:
                raise too_large()
            continue
        open_elements.pop()
        if element is holder:
            return
        if element.tag == tag and open_elements:
            yield element
            holder, count = open_elements[-1], 0
            del holder[:]
