"""The routes that show a document's pages."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
