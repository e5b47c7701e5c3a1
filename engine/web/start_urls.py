"""The routes that start runs on documents."""

from django.urls import path

from engine.web.views import document_batches

urlpatterns = [path("files/documents/", document_batches.drop, name="drop_documents")]
