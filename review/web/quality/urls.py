from django.urls import path

from review.web.quality import views

app_name = "quality"
urlpatterns = [
    path("", views.index, name="index"),
    path("<str:flow>/<str:node>/", views.node_page, name="node"),
    path("<str:flow>/<str:node>/check/", views.check, name="check"),
    path("<str:flow>/<str:node>/publish/<int:certificate_id>/", views.publish, name="publish"),
]
