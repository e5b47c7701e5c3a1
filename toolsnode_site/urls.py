from django.contrib import admin
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path, re_path

from toolsnode_site import views
from toolsnode_site.api.errors import no_such_route
from toolsnode_site.api.root import api

admin.site.site_header = admin.site.site_title = "ToolsNode"

urlpatterns = [
    path("api/v1/", api.urls),
    re_path(r"^api/", no_such_route),
    path("", views.home, name="home"),
    path("healthz", views.healthz, name="healthz"),
    path("metrics", views.metrics, name="metrics"),
    path("login/", LoginView.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("admin/", admin.site.urls),
    path("", include("engine.urls")),
    path("", include("review.urls")),
]
