from django.urls import path

from review.web.guests import inviting, views

app_name = "guests"
urlpatterns = [
    path("answer/<str:token>/", views.answer, name="answer"),
    path("answer/<str:token>/attachments/<uuid:attachment_id>/", views.attachment, name="attachment"),
    path("inbox/<int:task_id>/invite/", inviting.invite, name="invite"),
]
