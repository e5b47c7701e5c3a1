#!/usr/bin/env python
"""The `toolsnode` command, for a checkout."""

from toolsnode_site.cli import main

if __name__ == "__main__":
    main()
