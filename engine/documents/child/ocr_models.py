"""Loads the three models that come inside the RapidOCR package, set up to take little memory."""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime
import rapidocr

GRID = 32  # The detector takes only sides that are multiples of this.

_FILES = {
    "Rec": "PP-OCRv6_rec_small.onnx",
    "Det": "PP-OCRv6_det_small.onnx",
    "Cls": "ch_ppocr_mobile_v2.0_cls_mobile.onnx",
}


@cache
def models() -> Any:
    """RapidOCR is given each model's session, so it downloads nothing."""
    loaded: Any = rapidocr.RapidOCR(
        params={
            "Global.log_level": "critical",
            "Det.limit_side_len": GRID,
            "Det.max_candidates": 5000,
            "Rec.rec_img_shape": [3, 48, 96],  # Short texts are padded to this width. The default is slower.
        }
    )
    loaded.cfg._set_flag("allow_objects", True)
    for part, name in _FILES.items():
        loaded.cfg[part].session = _session(Path(rapidocr.__file__).parent / "models" / name)
    loaded._load_det_model(), loaded._load_cls_model(), loaded._load_rec_model()
    return_freed_memory()
    return loaded


def return_freed_memory() -> None:
    """glibc keeps the freed blocks that lie between used ones, unless it is asked to give them back."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _session(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    # Each of these keeps buffers for later use. Without them, a tensor is freed as soon as it has been read.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_mem_reuse = False
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
