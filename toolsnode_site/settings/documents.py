"""Settings of reading PDFs and images."""

from toolsnode_site.settings import environment

TOOLSNODE_MAX_DOCUMENT_PAGES = environment.integer("TOOLSNODE_MAX_DOCUMENT_PAGES", default=500)
TOOLSNODE_MAX_IMAGE_PIXELS = environment.integer("TOOLSNODE_MAX_IMAGE_PIXELS", default=64_000_000)
TOOLSNODE_DOCUMENT_PROCESSES = environment.integer("TOOLSNODE_DOCUMENT_PROCESSES", default=2)
TOOLSNODE_DOCUMENT_PAGE_SECONDS = environment.integer("TOOLSNODE_DOCUMENT_PAGE_SECONDS", default=120)
TOOLSNODE_DOCUMENT_MEMORY_BYTES = environment.integer("TOOLSNODE_DOCUMENT_MEMORY_BYTES", default=1536 * 2**20)
