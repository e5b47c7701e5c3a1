import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import engine.models.fields
import engine.models.outbox


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("engine", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Queue",
            fields=[
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        primary_key=True,
                        serialize=False,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^\\w[\\w.-]*$", "Use letters, digits, and _ . or - between them."
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                (
                    "guidelines",
                    models.TextField(
                        blank=True,
                        help_text="Plain text, shown beside every task of this queue.",
                        verbose_name="guidelines",
                    ),
                ),
                (
                    "undo_seconds",
                    models.PositiveSmallIntegerField(
                        default=0,
                        help_text="Seconds for which a decision can be undone. The run waits that long. 0 is none.",
                        validators=[django.core.validators.MaxValueValidator(3600)],
                        verbose_name="undo hold",
                    ),
                ),
                (
                    "members",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Reviewers who work this queue. One who is in no queue works “default”.",
                        related_name="queues",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="members",
                    ),
                ),
            ],
            options={
                "verbose_name": "queue",
                "verbose_name_plural": "queues",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Channel",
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
                    "kind",
                    models.CharField(
                        choices=[
                            ("email", "Email"),
                            ("webhook", "Webhook"),
                            ("slack", "Slack-compatible webhook"),
                        ],
                        default="email",
                        max_length=16,
                        verbose_name="kind",
                    ),
                ),
                ("on_new", models.BooleanField(default=True, verbose_name="new tasks")),
                ("on_overdue", models.BooleanField(default=True, verbose_name="overdue tasks")),
                (
                    "digest_seconds",
                    models.PositiveIntegerField(
                        default=60,
                        help_text="The first task is announced at once. Those that follow within this time share a digest.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(604800),
                        ],
                        verbose_name="seconds between notices",
                    ),
                ),
                ("quiet_until", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "queue",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="channels",
                        to="review.queue",
                    ),
                ),
            ],
            options={
                "verbose_name": "notice channel",
                "verbose_name_plural": "notice channels",
            },
        ),
        migrations.CreateModel(
            name="Replay",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "queued"),
                            ("running", "running"),
                            ("succeeded", "succeeded"),
                            ("failed", "failed"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("turn", models.BooleanField(null=True, unique=True)),
                ("tries", models.PositiveSmallIntegerField(default=0)),
                ("leased_until", models.DateTimeField(null=True)),
                ("error", engine.models.fields.JSONTextField(default=str)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("node", models.TextField()),
                ("definition", engine.models.fields.JSONTextField()),
                ("tasks", engine.models.fields.JSONTextField()),
                ("results", engine.models.fields.JSONTextField(default=list)),
                (
                    "created_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "flow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="engine.flow"
                    ),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Retraining",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "queued"),
                            ("running", "running"),
                            ("succeeded", "succeeded"),
                            ("failed", "failed"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("turn", models.BooleanField(null=True, unique=True)),
                ("tries", models.PositiveSmallIntegerField(default=0)),
                ("leased_until", models.DateTimeField(null=True)),
                ("error", engine.models.fields.JSONTextField(default=str)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("model", models.PositiveIntegerField(null=True)),
                ("trained", models.BooleanField(default=False)),
                (
                    "created_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "example_set",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="retrainings",
                        to="engine.exampleset",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("step", models.TextField()),
                ("ticket", models.BigIntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[("open", "open"), ("decided", "decided"), ("closed", "closed")],
                        default="open",
                        max_length=16,
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("low_confidence", "low confidence"),
                            ("rule", "rule"),
                            ("error", "error"),
                            ("requested", "requested"),
                            ("approval", "approval"),
                            ("unknown_outcome", "unknown outcome"),
                            ("audit", "audit"),
                            ("check", "check"),
                        ],
                        max_length=16,
                    ),
                ),
                ("cause", models.CharField(default="", max_length=16)),
                ("node", models.TextField(default="")),
                ("drawn", models.BooleanField(default=False)),
                ("passable", models.BooleanField(default=False)),
                ("maker", models.CharField(default="", max_length=32)),
                ("question", models.CharField(default="", max_length=32)),
                ("overruled", models.BooleanField(default=False)),
                ("confidence", models.FloatField(null=True)),
                ("priority", models.IntegerField(default=0)),
                ("deadline", models.DateTimeField(null=True)),
                ("rank", models.BigIntegerField()),
                ("created_at", models.DateTimeField()),
                ("closed_at", models.DateTimeField(null=True)),
                ("claimed_until", models.DateTimeField(null=True)),
                ("quorum", models.SmallIntegerField(default=1)),
                ("answers", models.SmallIntegerField(default=0)),
                ("disputed", models.BooleanField(default=False)),
                ("settles_at", models.DateTimeField(null=True)),
                ("summary", engine.models.fields.JSONTextField()),
                ("prompt", engine.models.fields.JSONTextField()),
                ("input", engine.models.fields.JSONTextField(null=True)),
                ("output", engine.models.fields.JSONTextField(null=True)),
                ("error", engine.models.fields.JSONTextField(null=True)),
                (
                    "assignee",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "barred",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "claimed_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "flow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="engine.flow",
                    ),
                ),
                (
                    "queue",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks",
                        to="review.queue",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="tasks",
                        to="engine.run",
                    ),
                ),
            ],
            options={
                "permissions": [
                    ("decide_task", "Can decide the tasks of their own queues"),
                    ("manage_task", "Can decide and assign the tasks of any queue"),
                ],
                "default_permissions": ["view"],
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("by_deadline", models.BooleanField(default=False)),
                ("bulk", models.BooleanField(default=False)),
                ("simulated", models.BooleanField(default=False)),
                ("revoked_at", models.DateTimeField(null=True)),
                ("seconds", models.FloatField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "pending"),
                            ("applied", "applied"),
                            ("counted", "counted"),
                            ("undone", "undone"),
                            ("void", "void"),
                        ],
                        default="applied",
                        max_length=16,
                    ),
                ),
                ("undo_until", models.DateTimeField(null=True)),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("accept", "accept"),
                            ("edit", "edit"),
                            ("retry", "retry"),
                            ("reject", "reject"),
                        ],
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("comment", engine.models.fields.JSONTextField(default=str)),
                ("input", engine.models.fields.JSONTextField(null=True)),
                ("output", engine.models.fields.JSONTextField(null=True)),
                (
                    "flow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="engine.flow",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "queue",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="review.queue",
                    ),
                ),
                (
                    "reused_from",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="review.task",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="decisions",
                        to="review.task",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Certificate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("node", models.TextField()),
                ("maker", models.CharField(max_length=32)),
                ("model", models.PositiveIntegerField(null=True)),
                ("fields", engine.models.fields.JSONTextField()),
                ("number", models.PositiveIntegerField(null=True)),
                ("evidence", models.CharField(max_length=32)),
                ("max_error", models.FloatField()),
                ("spent", models.FloatField(default=0)),
                ("threshold", models.FloatField(null=True)),
                ("coverage", models.FloatField(default=0)),
                ("labels", models.PositiveIntegerField()),
                ("unlabelled", models.PositiveIntegerField()),
                ("open", models.PositiveIntegerField()),
                ("distinct", models.PositiveIntegerField()),
                ("simulated", models.PositiveIntegerField()),
                ("more_labels", models.PositiveIntegerField(null=True)),
                ("curve", engine.models.fields.JSONTextField(default=list)),
                ("last_task", models.BigIntegerField()),
                ("watch", engine.models.fields.JSONTextField(null=True)),
                ("created_at", models.DateTimeField()),
                ("withdrawn_at", models.DateTimeField(null=True)),
                ("withdrawn_by", models.BigIntegerField(null=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "flow",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="engine.flow",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("flow", "node", "maker", "number"), name="check_number_unique"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Mention",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("task_id", models.BigIntegerField()),
                ("overdue", models.BooleanField()),
                ("due_at", models.DateTimeField()),
                (
                    "channel",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="review.channel",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [models.Index(fields=["channel", "due_at"], name="mention_due")],
                "constraints": [
                    models.UniqueConstraint(fields=("channel", "task_id", "overdue"), name="mention_unique")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", True)), fields=["rank", "id"], name="task_open"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("status", "open")),
                fields=["queue", "rank", "id"],
                name="task_open_by_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("status", "open"), _negated=True),
                fields=["queue", "status", "id"],
                name="task_done_by_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("status", "decided")),
                fields=["flow", "node", "id"],
                name="task_decided_by_node",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("drawn", True)), fields=["flow", "node", "id"], name="task_drawn"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("question", ""), _negated=True),
                fields=["question"],
                name="task_by_question",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("settles_at__isnull", False)), fields=["settles_at"], name="task_held"
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(fields=("run", "step", "ticket"), name="task_question_unique"),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status", "open"), ("closed_at__isnull", True)),
                    models.Q(
                        models.Q(("status", "open"), _negated=True),
                        models.Q(("closed_at__isnull", True), _negated=True),
                    ),
                    _connector="OR",
                ),
                name="task_closed_at_set",
            ),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["user", "id"], name="decision_by_user"),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["queue", "id"], name="decision_by_queue"),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["flow", "id"], name="decision_by_flow"),
        ),
    ]
