"""The secret of the digests that erasure leaves. Empty means TOOLSNODE_SECRET_KEY."""

import os

# Read directly, because django-environ takes a value that begins with $ for the name of another variable.
TOOLSNODE_ERASURE_KEY = os.environ.get("TOOLSNODE_ERASURE_KEY", "")
