"""Reads the text in a picture: finds its lines, turns them upright, and recognises each."""

import math
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
from rapidocr.ch_ppocr_rec import TextRecInput

from .layout import Span
from .ocr_models import GRID, models, return_freed_memory
from .sources import Size

Corners = NDArray[np.float32]
"""The four corners of some text, clockwise from the one at which it begins."""

_SEARCHED_PIXELS = 900_000
_STRIP_PIXELS = 300_000
_LEAST_CONFIDENCE = 0.5
_VOTERS = 12


def compact(picture: Image.Image) -> Image.Image:
    """A picture without colour in a quarter of the memory. It is read exactly as the original is."""
    grey = picture.getchannel("G")
    has_colour = any(ImageChops.difference(grey, picture.getchannel(other)).getbbox() for other in "RB")
    return picture if has_colour else grey


def read(picture: Image.Image, size: Size) -> list[Span]:
    """The text of a page's picture, in the units of the page's `size`."""
    found = _upright(picture, _detect(picture))
    return_freed_memory()
    scale = np.array(size) / picture.size
    spans = []
    for corners in found:
        result = models().text_rec(TextRecInput(img=[_crop(picture, corners)]))
        text, confidence = result.txts[0].strip(), float(result.scores[0])
        if text and confidence >= _LEAST_CONFIDENCE:
            placed = corners * scale
            (left, top), (right, bottom) = placed.min(axis=0).tolist(), placed.max(axis=0).tolist()
            across, down = (placed[1] - placed[0]).tolist()
            # From -135 to 225, so that no usual direction lies where the range wraps around.
            angle = (math.degrees(math.atan2(down, across)) + 135) % 360 - 135
            spans.append(Span(text, (left, top, right, bottom), angle, _sides(placed)[1], confidence))
    return_freed_memory()
    return spans


def _detect(picture: Image.Image) -> list[Corners]:
    """Finds the text in a smaller copy, a strip at a time: the detector takes 350 bytes for each pixel."""
    detector = models().text_det
    scale = min(2.0, math.sqrt(_SEARCHED_PIXELS / (picture.width * picture.height)))
    width, height = (max(1, round(side * scale / GRID)) * GRID for side in picture.size)
    pixels = _bgr(picture.resize((width, height), Image.Resampling.LANCZOS))
    step = max(1, _STRIP_PIXELS // width // GRID - 2) * GRID
    strips = []
    for top in range(0, height, step):
        above = min(top, GRID)  # Strips overlap, so that a line on the border is seen whole.
        likelihood = detector.session(detector.get_preprocess()(pixels[top - above : top + step + GRID]))
        strips.append(likelihood[:, :, above : above + step])
    found, _ = detector.postprocess_op(np.concatenate(strips, axis=2), (picture.height, picture.width))
    return [corners.astype(np.float32) for corners in found]


def _upright(picture: Image.Image, found: list[Corners]) -> list[Corners]:
    """Turns the texts of a page that was scanned on its side or upside down.

    The longest lines vote for the whole page, as the angle classifier is often wrong about a single one.
    """
    if not found:
        return found
    if sum(width - height for width, height in map(_sides, found)) < 0:
        found = [_turned(corners, 1) for corners in found]
    voters = sorted(found, key=lambda corners: -_sides(corners)[0])[:_VOTERS]
    if median(_upside_down(picture, corners) for corners in voters) > 0.8:
        found = [_turned(corners, 2) for corners in found]
    for index, corners in enumerate(found):
        width, height = _sides(corners)
        if height > 3 * width:  # It runs across the others, as a note in the margin does.
            found[index] = _turned(corners, 3 if _upside_down(picture, _turned(corners, 1)) > 0.5 else 1)
    return found


def _upside_down(picture: Image.Image, corners: Corners) -> float:
    crop = _crop(picture, corners)
    label, score = models().text_cls([crop[:, : 4 * len(crop)]]).cls_res[0]  # It would squeeze a longer one.
    return float(score if label == "180" else 1 - score)


def _turned(corners: Corners, quarters: int) -> Corners:
    return np.roll(corners, -quarters, axis=0)


def _sides(corners: NDArray[Any]) -> tuple[float, float]:
    return math.dist(corners[0], corners[1]), math.dist(corners[0], corners[3])


def _crop(picture: Image.Image, corners: Corners) -> NDArray[np.uint8]:
    width, height = (max(1, round(side)) for side in _sides(corners))
    quad = corners[[0, 3, 2, 1]].flatten().tolist()
    return _bgr(picture.transform((width, height), Image.Transform.QUAD, quad, Image.Resampling.BICUBIC))


def _bgr(picture: Image.Image) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.asarray(picture.convert("RGB"))[:, :, ::-1])
