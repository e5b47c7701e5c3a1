"""The routes that show a document's pages."""

from django.urls import path

from engine.web.views import documents

_ATTACHMENT = "attachments/<uuid:attachment_id>"

urlpatterns = [
    path(f"{_ATTACHMENT}/pages/", documents.pages, name="attachment_pages"),
    path(f"{_ATTACHMENT}/pages/<int:number>/", documents.picture, name="attachment_page"),
    path(f"{_ATTACHMENT}/pages/<int:number>/lines/", documents.lines, name="attachment_lines"),
    path(f"{_ATTACHMENT}/thumbnail/", documents.thumbnail, name="attachment_thumbnail"),
]
