"""The site's routes, which include those of the engine and the review app."""

from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.http import Http404
from django.urls import include, path, re_path
from django.views.defaults import page_not_found
from django.views.i18n import set_language

from toolsnode_site.web import configuration, sign_on, views
from toolsnode_site.web.api.errors import no_such_route
from toolsnode_site.web.api.root import api
from toolsnode_site.web.signing_in import ChangePasswordView, SignInView

admin.site.site_header = admin.site.site_title = "ToolsNode"

urlpatterns = [
    path("api/v1/", api.urls),
    re_path(r"^api/", no_such_route),
    re_path(r"\x00", page_not_found, {"exception": Http404()}),  # PostgreSQL cannot even look for a NUL.
    path("", views.home, name="home"),
    path("configuration/", configuration.configuration, name="configuration"),
    path("configuration/export/", configuration.export, name="export_configuration"),
    path("healthz", views.healthz, name="healthz"),
    path("readyz", views.readyz, name="readyz"),
    path("metrics", views.metrics, name="metrics"),
    path("login/", SignInView.as_view(), name="login"),
    path("login/sso/", sign_on.begin, name="sign_on"),
    path("login/sso/callback/", sign_on.callback, name="sign_on_callback"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", ChangePasswordView.as_view(), name="password"),
    path("language/", set_language, name="set_language"),
    path("admin/login/", SignInView.as_view()),  # In place of the admin's own, which has no throttle.
    # In place of the admin's own page, which writes nothing to the audit log.
    path("admin/password_change/", admin.site.admin_view(ChangePasswordView.as_view())),
    path("admin/", admin.site.urls),
    path("", include("engine.web.urls")),
    path("", include("review.web.urls")),
    path("", include("review.web.learning.urls")),
    path("", include("review.web.guests.urls")),
    path("quality/", include("review.web.quality.urls")),
]
