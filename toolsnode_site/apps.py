from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "toolsnode_site"
    verbose_name = "Accounts"
