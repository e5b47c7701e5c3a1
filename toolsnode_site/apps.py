from django.apps import AppConfig

from engine import chores


class SiteConfig(AppConfig):
    name = "toolsnode_site"
    verbose_name = "Accounts"

    def ready(self) -> None:
        from toolsnode_site.housekeeping import keep_house

        chores.every(3600, keep_house)
