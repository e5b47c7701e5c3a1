from django.urls import path

from review.web.erasure import erase_page
from review.web.views import answering, history, inbox, retrying, task, team

app_name = "review"
urlpatterns = [
    path("runs/erase/", erase_page, name="erase"),
    path("inbox/", inbox.inbox, name="inbox"),
    path("inbox/next/", task.next_task, name="next"),
    path("inbox/bulk/", team.bulk, name="bulk"),
    path("inbox/retry/", retrying.retry_all, name="retry_all"),
    path("inbox/history/", history.history, name="history"),
    path("inbox/history/export/", history.export, name="export"),
    path("inbox/<int:task_id>/", task.task, name="task"),
    path("inbox/<int:task_id>/json/", task.task_json, name="task_json"),
    path("inbox/<int:task_id>/claim/", task.claim, name="claim"),
    path("inbox/<int:task_id>/release/", task.release, name="release"),
    path("inbox/<int:task_id>/skip/", task.skip, name="skip"),
    path("inbox/<int:task_id>/decision/", answering.decision, name="decision"),
    path("inbox/<int:task_id>/undo/", team.undo, name="undo"),
    path("inbox/<int:task_id>/assign/", team.assign, name="assign"),
    path("inbox/<int:task_id>/assignees/", team.assignees, name="assignees"),
    path("inbox/<int:task_id>/form/<str:part>/", answering.form, name="form"),
    path("inbox/<int:task_id>/changes/<str:part>/", answering.changes, name="changes"),
]
