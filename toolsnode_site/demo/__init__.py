"""Example flows, with their tools and sample data. Nothing here contacts another host."""

RECORD = "demo.json"
"""The file in TOOLSNODE_HOME that tells the demo's users from others. While it exists, `TOOLS` is loaded."""
TOOLS = "toolsnode_site.demo.tools"
