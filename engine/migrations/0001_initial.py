import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import engine.models.fields
import engine.models.outbox


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AttemptTally",
            fields=[
                ("key", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("labels", engine.models.fields.JSONTextField()),
                (
                    "tally",
                    engine.models.fields.JSONTextField(
                        help_text="The count in each bucket, then the sum of seconds."
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="CachedOutput",
            fields=[
                ("key", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("output", models.TextField()),
                ("stored_at", models.FloatField()),
                ("expires_at", models.FloatField(db_index=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ExampleSet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                (
                    "features",
                    models.CharField(
                        choices=[
                            ("tfidf", "Wording (TF-IDF)"),
                            ("embeddings", "Meaning and wording (embeddings)"),
                        ],
                        default="tfidf",
                        max_length=16,
                    ),
                ),
                ("fingerprint", models.CharField(default="", max_length=32)),
                ("retrain_hours", models.PositiveIntegerField(null=True)),
            ],
            options={
                "verbose_name": "example set",
                "verbose_name_plural": "example sets",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Flow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
            ],
            options={
                "verbose_name": "flow",
                "verbose_name_plural": "flows",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Gate",
            fields=[
                ("key", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("turns", models.BigIntegerField(default=0, help_text="How many turns it has ever given.")),
                ("last_turn_at", models.FloatField(default=0)),
                (
                    "line_ends_at",
                    models.FloatField(default=0, help_text="When the last step sent away comes back."),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Lane",
            fields=[
                ("name", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("lease", models.BigIntegerField(null=True)),
                ("free_at", models.FloatField(default=0)),
                ("failures", models.IntegerField(default=0)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="MeterReading",
            fields=[
                (
                    "minute",
                    models.BigIntegerField(
                        help_text="Unix time, in minutes.", primary_key=True, serialize=False
                    ),
                ),
                (
                    "outcomes",
                    engine.models.fields.JSONTextField(help_text="The attempts so far, by outcome."),
                ),
                (
                    "tallies",
                    engine.models.fields.JSONTextField(
                        help_text="The attempts and seconds so far, by the key of their tally."
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("event", models.CharField(max_length=40)),
                ("actor", models.CharField(blank=True, max_length=150)),
                ("flow", models.TextField(blank=True)),
                ("run", models.UUIDField(null=True)),
                ("subject", models.TextField(blank=True)),
                ("details", engine.models.fields.JSONTextField(default=dict)),
            ],
            options={
                "verbose_name": "audit entry",
                "verbose_name_plural": "audit log",
                "default_permissions": ["view"],
                "indexes": [
                    models.Index(fields=["at", "id"], name="audit_by_at"),
                    models.Index(fields=["event", "id"], name="audit_by_event"),
                    models.Index(fields=["actor", "id"], name="audit_by_actor"),
                    models.Index(fields=["flow", "id"], name="audit_by_flow"),
                    models.Index(fields=["run", "id"], name="audit_by_run"),
                    models.Index(fields=["subject", "id"], name="audit_by_subject"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Example",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", engine.models.fields.JSONTextField()),
                ("label", models.TextField()),
                (
                    "example_set",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="examples",
                        to="engine.exampleset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Callback",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "secret",
                    models.CharField(
                        default=engine.models.outbox.new_secret,
                        editable=False,
                        max_length=64,
                        verbose_name="generated secret",
                    ),
                ),
                (
                    "secret_credential",
                    models.SlugField(
                        blank=True,
                        db_index=False,
                        help_text="The name of a credential that holds a whsec_ secret, to use instead of the generated one.",
                        verbose_name="secret from a credential",
                    ),
                ),
                (
                    "address",
                    models.CharField(
                        help_text="A URL. If the URL is itself a secret, as Slack's are, write credential:NAME.",
                        max_length=2000,
                        verbose_name="address",
                    ),
                ),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "flow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="engine.flow",
                        verbose_name="flow",
                    ),
                ),
            ],
            options={
                "verbose_name": "callback",
                "verbose_name_plural": "callbacks",
            },
        ),
        migrations.CreateModel(
            name="FlowVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("definition", engine.models.fields.JSONTextField()),
                (
                    "source",
                    models.TextField(blank=True, help_text="The YAML as it was typed, comments included."),
                ),
                ("note", models.TextField(blank=True)),
                ("published_at", models.DateTimeField(auto_now_add=True)),
                (
                    "test",
                    models.CharField(
                        blank=True,
                        choices=[("without_effects", "Without Effects"), ("with_effects", "With Effects")],
                        default="",
                        max_length=16,
                    ),
                ),
                (
                    "flow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="engine.flow",
                    ),
                ),
                (
                    "published_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FlowDraft",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("source", engine.models.fields.JSONTextField()),
                ("stamp", models.CharField(max_length=32)),
                ("saved_at", models.DateTimeField(auto_now=True)),
                (
                    "flow",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="draft",
                        to="engine.flow",
                    ),
                ),
                (
                    "saved_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "base",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="engine.flowversion",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="flow",
            name="current",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="engine.flowversion",
            ),
        ),
        migrations.CreateModel(
            name="InboundWebhook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "secret",
                    models.CharField(
                        default=engine.models.outbox.new_secret,
                        editable=False,
                        max_length=64,
                        verbose_name="generated secret",
                    ),
                ),
                (
                    "secret_credential",
                    models.SlugField(
                        blank=True,
                        db_index=False,
                        help_text="The name of a credential that holds a whsec_ secret, to use instead of the generated one.",
                        verbose_name="secret from a credential",
                    ),
                ),
                ("name", models.SlugField(unique=True, verbose_name="name")),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "flow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="engine.flow",
                        verbose_name="flow",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        help_text="The runs belong to this user, who must be allowed to start runs.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "inbound webhook",
                "verbose_name_plural": "inbound webhooks",
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField(verbose_name="message id")),
                ("to", models.TextField(verbose_name="to")),
                ("event", models.CharField(max_length=100, verbose_name="event")),
                ("body", engine.models.fields.JSONTextField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("retrying", "Retrying"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                        ],
                        default="waiting",
                        max_length=16,
                        verbose_name="status",
                    ),
                ),
                ("queued_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="queued")),
                (
                    "due_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, null=True, verbose_name="next attempt"
                    ),
                ),
                ("attempts", models.IntegerField(default=0, verbose_name="attempts")),
                ("error", models.TextField(blank=True, verbose_name="last error")),
                (
                    "lane",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="engine.lane",
                    ),
                ),
            ],
            options={
                "verbose_name": "outgoing message",
                "verbose_name_plural": "outbox",
                "default_permissions": ["view", "change"],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ("pins", engine.models.fields.JSONTextField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "queued"),
                            ("running", "running"),
                            ("waiting", "waiting"),
                            ("succeeded", "succeeded"),
                            ("failed", "failed"),
                            ("cancelled", "cancelled"),
                        ],
                        max_length=16,
                    ),
                ),
                ("input", engine.models.fields.JSONTextField()),
                ("output", engine.models.fields.JSONTextField(null=True)),
                ("error", engine.models.fields.JSONTextField(null=True)),
                ("shared_data", engine.models.fields.JSONTextField(null=True)),
                ("idempotency_key", models.CharField(max_length=255, null=True)),
                ("created_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField(null=True)),
                ("due_at", models.FloatField(null=True)),
                ("lease", models.BigIntegerField(null=True)),
                ("revision", models.IntegerField(default=0)),
                ("crashes", models.IntegerField(default=0)),
                (
                    "flow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="engine.flow",
                    ),
                ),
                (
                    "started_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="engine.flowversion",
                    ),
                ),
            ],
            options={
                "permissions": [("operate_run", "Can start, cancel and rerun runs")],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(unique=True, verbose_name="name")),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "cron",
                    models.CharField(
                        help_text="Cron's minute, hour, day, month and weekday. 30 8 * * MON-FRI is 8:30 on working days.",
                        max_length=200,
                        verbose_name="times",
                    ),
                ),
                ("time_zone", models.CharField(default="UTC", max_length=64, verbose_name="time zone")),
                ("input", engine.models.fields.JSONTextField(default=dict)),
                (
                    "next_at",
                    models.DateTimeField(db_index=True, editable=False, null=True, verbose_name="next time"),
                ),
                ("last_at", models.DateTimeField(editable=False, null=True, verbose_name="last time")),
                ("last_run", models.UUIDField(editable=False, null=True)),
                ("last_error", models.TextField(blank=True, editable=False)),
                (
                    "flow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="engine.flow",
                        verbose_name="flow",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        help_text="The runs belong to this user, who must be allowed to start runs.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "schedule",
                "verbose_name_plural": "schedules",
            },
        ),
        migrations.CreateModel(
            name="Slot",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("expires_at", models.FloatField()),
                (
                    "gate",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="engine.gate"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "name", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.TextField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "pending"),
                            ("running", "running"),
                            ("waiting", "waiting"),
                            ("succeeded", "succeeded"),
                            ("failed", "failed"),
                            ("skipped", "skipped"),
                            ("cancelled", "cancelled"),
                        ],
                        max_length=16,
                    ),
                ),
                ("input", engine.models.fields.JSONTextField(null=True)),
                ("output", engine.models.fields.JSONTextField(null=True)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("tool", "tool"),
                            ("cache", "cache"),
                            ("fallback", "fallback"),
                            ("human", "human"),
                        ],
                        max_length=16,
                        null=True,
                    ),
                ),
                ("attempts", models.IntegerField()),
                ("error", engine.models.fields.JSONTextField(null=True)),
                ("started_at", models.FloatField(null=True)),
                ("finished_at", models.FloatField(null=True)),
                ("wake_at", models.FloatField(null=True)),
                ("epoch", models.IntegerField()),
                ("notes", engine.models.fields.JSONTextField(null=True)),
                ("history", engine.models.fields.JSONTextField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="engine.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TextVector",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.CharField(help_text="A digest.", max_length=32)),
                ("vector", models.BinaryField()),
                (
                    "example_set",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="engine.exampleset",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="TrainedModel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField(verbose_name="version")),
                (
                    "fingerprint",
                    models.CharField(help_text="Of the examples and the way of training.", max_length=32),
                ),
                (
                    "features",
                    models.CharField(help_text="The way in which texts become numbers.", max_length=40),
                ),
                ("label_counts", engine.models.fields.JSONTextField()),
                (
                    "decisions",
                    models.PositiveIntegerField(
                        default=0, help_text="How many of its rows came from decisions."
                    ),
                ),
                (
                    "accuracy",
                    models.FloatField(help_text="Cross-validated; empty for very small sets.", null=True),
                ),
                (
                    "arrays",
                    models.BinaryField(help_text="A NumPy archive of plain arrays, with no pickled object."),
                ),
                ("trained_at", models.DateTimeField(auto_now_add=True)),
                (
                    "example_set",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="engine.exampleset",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="exampleset",
            name="current",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="engine.trainedmodel",
            ),
        ),
        migrations.CreateModel(
            name="Turn",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.BigIntegerField()),
                ("at", models.FloatField()),
                (
                    "gate",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="engine.gate",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("name", models.CharField(max_length=255)),
                ("pins", engine.models.fields.JSONTextField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
                ("options", engine.models.fields.JSONTextField(default=dict)),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("checking", "checking"),
                            ("checked", "checked"),
                            ("starting", "starting"),
                            ("started", "started"),
                        ],
                        default="checking",
                        max_length=16,
                    ),
                ),
                ("revision", models.IntegerField(default=0)),
                ("due_at", models.FloatField(null=True)),
                ("report", engine.models.fields.JSONTextField(default=dict)),
                ("good_rows", models.IntegerField(default=0)),
                ("bad_rows", models.IntegerField(default=0)),
                ("started_rows", models.IntegerField(default=0)),
                ("first_run", models.UUIDField(null=True)),
                (
                    "flow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="engine.flow",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="engine.flowversion",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="UploadBlock",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rows", engine.models.fields.JSONTextField()),
                ("inputs", engine.models.fields.JSONTextField(null=True)),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="blocks", to="engine.upload"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="UploadPiece",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("data", models.BinaryField()),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="pieces", to="engine.upload"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddConstraint(
            model_name="flowversion",
            constraint=models.UniqueConstraint(fields=("flow", "number"), name="version_number_unique"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["lane", "due_at", "id"],
                name="message_due",
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["status", "id"], name="message_by_status"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["status", "queued_at"], name="message_by_age"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["flow", "due_at"], name="run_due"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["flow", "id"], name="run_by_flow"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status", "id"], name="run_by_status"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["flow", "status", "id"], name="run_by_flow_and_status"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__isnull", False)),
                fields=("flow", "idempotency_key"),
                name="run_key_unique",
            ),
        ),
        migrations.AddConstraint(
            model_name="textvector",
            constraint=models.UniqueConstraint(fields=("example_set", "text"), name="vector_unique"),
        ),
        migrations.AddConstraint(
            model_name="trainedmodel",
            constraint=models.UniqueConstraint(fields=("example_set", "number"), name="model_number_unique"),
        ),
        migrations.AddConstraint(
            model_name="turn",
            constraint=models.UniqueConstraint(fields=("gate", "number"), name="turn_number_unique"),
        ),
        migrations.AddIndex(
            model_name="upload",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="upload_due"
            ),
        ),
    ]
