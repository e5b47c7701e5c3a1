"""The routes that start runs on documents."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
