"""Settings of reading PDFs and images."""

from toolsnode_site.settings import environment

TOOLSNODE_MAX_DOCUMENT_PAGES = environment.integer("TOOLSNODE_MAX_DOCUMENT_PAGES", default=500)
TOOLSNODE_MAX_IMAGE_PIXELS = environment.integer("TOOLSNODE_MAX_IMAGE_PIXELS", default=64_000_000)
