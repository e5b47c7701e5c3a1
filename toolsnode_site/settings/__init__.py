"""Every setting comes from the environment. docs/settings.md lists them."""

from toolsnode_site.settings.base import *  # noqa: F403
from toolsnode_site.settings.engine import *  # noqa: F403
from toolsnode_site.settings.layers import *  # noqa: F403
from toolsnode_site.settings.mode import *  # noqa: F403
from toolsnode_site.settings.review import *  # noqa: F403
from toolsnode_site.settings.tools import *  # noqa: F403
