"""Texts as sentence embeddings: all-MiniLM-L6-v2, through ONNX. It needs the `embeddings` extra.

Stored models and vectors depend on every detail here.
"""

import os
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from engine.classifier.extra import MISSING_EXTRA
from engine.core.errors import ToolError

SIZE = 384

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_MOST_TOKENS = 256
_LONGEST_TEXT = 4000
_VECTORS_IN_MEMORY = 20_000
_loading = threading.Lock()


def embed(texts: Sequence[str]) -> NDArray[np.float32]:
    """A row of length 1 for each text. Raises `ToolError` if the extra or the model is missing."""
    vectors = [_vector(text.strip()[:_LONGEST_TEXT]) for text in texts]
    return np.array(vectors, np.float32).reshape(-1, SIZE)


@lru_cache(_VECTORS_IN_MEMORY)
def _vector(text: str) -> NDArray[np.float32]:
    """One text at a time: the model is quantized, so in a batch a text's vector would depend on the rest."""
    with _loading:
        tokenizer, session = _load(settings.TOOLSNODE_EMBEDDINGS_FOLDER)
    ids = np.array([tokenizer.encode(text).ids], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean: NDArray[np.float32] = session.run(None, inputs)[0][0].mean(axis=0)
    return (mean / np.linalg.norm(mean)).astype(np.float32)


@cache
def _load(folder: str) -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it as it is imported.
    try:
        import huggingface_hub
        import onnxruntime
        from tokenizers import Tokenizer, Truncation
    except ImportError:
        raise ToolError(MISSING_EXTRA, retryable=False) from None

    def find(name: str) -> str:
        if folder:
            return str(Path(folder, name))
        kept = huggingface_hub.try_to_load_from_cache(_REPOSITORY, name)
        return kept if isinstance(kept, str) else huggingface_hub.hf_hub_download(_REPOSITORY, name)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Its pool would spin on every core, beside the runner.
    try:
        tokenizer = Tokenizer.from_file(find("tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
        return tokenizer.compile(), onnxruntime.InferenceSession(find("onnx/model_quantized.onnx"), options)
    except Exception as error:
        message = f"The embedding model could not be loaded from {folder or 'the model hub'}: {error}"
        advice = f"TOOLSNODE_EMBEDDINGS_FOLDER may name a folder with a copy of {_REPOSITORY}."
        raise ToolError(f"{message}\n{advice}") from error
