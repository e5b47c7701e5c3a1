from importlib import import_module

from django.apps import AppConfig
from django.conf import settings
from django.utils.translation import gettext_lazy as _

from engine import chores
from toolsnode_site.settings.home import DEMO_TOOLS


class SiteConfig(AppConfig):
    name = "toolsnode_site"
    verbose_name = _("Accounts")

    def import_models(self) -> None:
        """Django may never learn the reverse relations of a model that is first imported during `ready`."""
        super().import_models()
        import_module("toolsnode_site.accounts.sign_on.models")

    def ready(self) -> None:
        from engine.attachments import removal
        from toolsnode_site.operations.housekeeping import prune_by_settings

        chores.every(3600, prune_by_settings)
        chores.every(removal.CHECK_SECONDS, removal.remove_some_unused)
        if DEMO_TOOLS in settings.TOOLSNODE_TOOLS:
            from toolsnode_site.demo.bank import confirm_refunds

            chores.every(1, confirm_refunds)
        if settings.TOOLSNODE_CLUSTER:
            from toolsnode_site.web import rq_pages

            rq_pages.adapt()
