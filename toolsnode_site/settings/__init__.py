"""Every setting comes from the environment. docs/settings.md lists them."""

from toolsnode_site.settings import home
from toolsnode_site.settings.base import *  # noqa: F403
from toolsnode_site.settings.documents import *  # noqa: F403
from toolsnode_site.settings.engine import *  # noqa: F403
from toolsnode_site.settings.engine import TOOLSNODE_TOOLS
from toolsnode_site.settings.erasure import *  # noqa: F403
from toolsnode_site.settings.layers import *  # noqa: F403
from toolsnode_site.settings.mode import *  # noqa: F403
from toolsnode_site.settings.mode import TOOLSNODE_CLUSTER, TOOLSNODE_HOME
from toolsnode_site.settings.notices import *  # noqa: F403
from toolsnode_site.settings.operating import *  # noqa: F403
from toolsnode_site.settings.review import *  # noqa: F403
from toolsnode_site.settings.sign_on import *  # noqa: F403
from toolsnode_site.settings.storage import *  # noqa: F403
from toolsnode_site.settings.tools import *  # noqa: F403
from toolsnode_site.settings.usage import *  # noqa: F403

# A home in which the demo has run keeps the demo's tools, so that `serve` can finish its paused runs.
if not TOOLSNODE_CLUSTER and (TOOLSNODE_HOME / home.DEMO_RECORD).exists():
    TOOLSNODE_TOOLS.append(home.DEMO_TOOLS)
