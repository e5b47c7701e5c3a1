"""One run for each row of a file: it is received, checked, confirmed, and then started block by block.

Every stage is in the database, so any host serves the pages and any runner finishes what another began.
"""
