from django.urls import path

from review.web.learning import replay_views, views

app_name = "learning"
urlpatterns = [
    path("quality/<str:flow>/<str:node>/models/", views.models, name="models"),
    path("quality/<str:flow>/<str:node>/retrain/", views.retrain, name="retrain"),
    path("quality/<str:flow>/<str:node>/training/", views.training, name="training"),
    path("quality/<str:flow>/<str:node>/promote/<int:number>/", views.promote, name="promote"),
    path("inbox/<int:task_id>/revoke/", views.revoke, name="revoke"),
    path("replays/", replay_views.replays, name="replays"),
    path("replays/<int:replay_id>/", replay_views.replay, name="replay"),
    path("replays/<int:replay_id>/stop/", replay_views.stop, name="stop"),
]
