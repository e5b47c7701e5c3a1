"""One run for each row of a file: it is received, checked, confirmed, and then started block by block.

A batch of documents goes the same way, as a file whose rows each name one document.
Every stage is in the database, so any host serves the pages and any runner finishes what another began.
"""
