from importlib.util import find_spec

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
    path("login/", LoginView.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("admin/", admin.site.urls),
    *(
        path("", include(name))
        for name in ["engine.urls", "review.urls"]
        if find_spec("engine.reading") and find_spec(name)
    ),
]
