"""What embeddings need beyond a plain installation."""

PACKAGES = ("huggingface_hub", "onnxruntime", "tokenizers")
MISSING_EXTRA = "Embeddings need an extra that is not installed here: pip install 'toolsnode[embeddings]'."
