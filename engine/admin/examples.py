"""Uploading and looking at example sets."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from engine.classifier import Imported
from engine.classifier.document_values import in_words
from engine.classifier.retention import uses_by_set
from engine.models import Example, ExampleSet
from engine.web.forms.example_upload import ExampleUploadForm

_ModelAdmin = admin.ModelAdmin[ExampleSet] if TYPE_CHECKING else admin.ModelAdmin
_EXAMPLES_SHOWN = 20


@admin.register(ExampleSet)
class ExampleSetAdmin(_ModelAdmin):  # type: ignore[misc,valid-type,unused-ignore]
    list_display = ["name", "kind", "examples", "labels", "version", "trained"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ExampleSet]:
        return ExampleSet.objects.select_related("current").defer("current__arrays")

    @admin.display(description=_("examples"))
    def examples(self, example_set: ExampleSet) -> int:
        return example_set.current.rows if example_set.current else 0

    @admin.display(description=_("labels or fields"))
    def labels(self, example_set: ExampleSet) -> int:
        return len(example_set.current.label_counts) if example_set.current else 0

    @admin.display(description=_("Version"), ordering="current__number")
    def version(self, example_set: ExampleSet) -> object:
        return example_set.current and example_set.current.number

    @admin.display(description=_("Trained"), ordering="current__trained_at")
    def trained(self, example_set: ExampleSet) -> object:
        return example_set.current and example_set.current.trained_at

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """The sets alone: Django would list every example. A set that a flow version names is protected."""
        uses = uses_by_set()
        users = dict.fromkeys(version for each in objs for version, _model in uses.get(each.name, ()))
        return [str(each) for each in objs], {gettext("example sets"): len(objs)}, set(), list(users)

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        """Unlike Django's view, uses no transaction, which on SQLite would stop every run during training."""
        allowed = self.has_change_permission if object_id else self.has_add_permission
        if not allowed(request):
            raise PermissionDenied
        example_set = self.get_object(request, object_id) if object_id else None
        if object_id and example_set is None:
            raise Http404
        data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
        form = ExampleUploadForm(data, files, example_set=example_set)
        if "preview" in request.POST:
            return TemplateResponse(request, "admin/engine/exampleset/_preview.html", form.preview())
        if form.is_valid() and (imported := form.save()):
            if facts := form.facts():
                messages.info(request, " · ".join(f"{label}: {value[:400]}" for label, value in facts))
            return self._report(request, imported, added=example_set is None)
        context = {
            **self.admin_site.each_context(request),
            "title": example_set.name if example_set else gettext("Add an example set"),
            "opts": self.opts,
            "form": form,
            "facts": form.facts(),
            "titles": form.layout.titles,
            "counts": example_set and example_set.current and example_set.current.label_counts.items(),
            "original": example_set,
            "sample": example_set and _sample(example_set),
            "has_delete_permission": self.has_delete_permission(request),
        }
        return TemplateResponse(request, "admin/engine/exampleset/upload.html", context)

    def _report(self, request: HttpRequest, imported: Imported, *, added: bool) -> HttpResponse:
        model = imported.model
        if imported.respelled:
            pairs = ", ".join(f"{old} → {new}" for old, new in list(imported.respelled.items())[:10])
            messages.warning(request, gettext("Spellings of one label were merged: %s") % pairs)
        if imported.warning:
            messages.warning(request, imported.warning)
        if imported.trained:
            text = gettext("Trained the model %(model)s.") % {"model": model}
            (self.log_addition if added else self.log_change)(request, model.example_set, text)
            messages.success(request, text)
        else:
            messages.info(request, gettext("The set already holds these examples."))
        return redirect("admin:engine_exampleset_change", model.example_set_id)


def _sample(example_set: ExampleSet) -> list[tuple[Example, str]]:
    """The first examples, each with its label or its values."""
    examples = example_set.examples.order_by("id")[:_EXAMPLES_SHOWN]
    return [(each, in_words(each.values) if each.values else each.label) for each in examples]
