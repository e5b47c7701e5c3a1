"""Flow tests: `*.test.yaml` files that run a folder's flows in memory, with stand-ins for their tools."""
