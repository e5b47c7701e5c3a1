"""The `keywords` tool."""

import asyncio
import unicodedata
from functools import lru_cache

from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.values import JsonObject
from engine.tools._schema import closed, field, record

# Korean has spaces, but joins its particles to the word.
_UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
_MOST_WORK_ON_THE_LOOP = 200_000  # Characters times words.


class Keywords(ToolsNode):
    name = "keywords"
    description = "Finds listed words and phrases in a text: whole words, in any case."
    effect = "none"
    config_schema = closed(
        words=field(
            "array", "Words", "The words and phrases to look for.", items={"type": "string", "pattern": r"\S"}
        )
    )
    input_schema = record("text", text=field("string", "Text", "The text to search."))
    output_schema = record(
        "hits",
        "count",
        hits=field("array", "Hits", "The listed words that the text has.", items={"type": "string"}),
        count=field("integer", "Count", "How many of the listed words the text has.", minimum=0),
    )

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        text, words = input_data["text"], context.config.get("words", [])
        if len(text) * (len(words) + 10) > _MOST_WORK_ON_THE_LOOP:
            hits = await asyncio.to_thread(_hits, text, words)
        else:
            hits = _hits(text, words)
        return {"hits": hits, "count": len(hits)}


def _hits(text: str, words: list[str]) -> list[str]:
    folded = _fold(text)
    return [word for word in dict.fromkeys(words) if _has(folded, _fold(word))]


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split())


def _has(text: str, word: str) -> bool:
    start = text.find(word)
    while start >= 0:
        if _is_boundary(text, start) and _is_boundary(text, start + len(word)):
            return True
        start = text.find(word, start + 1)
    return False


def _is_boundary(text: str, place: int) -> bool:
    return place in (0, len(text)) or not (_joins(text[place - 1]) and _joins(text[place]))


@lru_cache(maxsize=4096)
def _joins(character: str) -> bool:
    """Whether it is part of a word in a script with spaces. Unlike `\\w`, this counts vowel signs."""
    is_letter = unicodedata.category(character)[0] in "LMN"
    return is_letter and not unicodedata.name(character, "").startswith((*_UNSPACED, "VARIATION"))
