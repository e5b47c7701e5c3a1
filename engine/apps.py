from dataclasses import fields

from django.apps import AppConfig
from django.conf import settings
from django.core import checks
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _

from engine import chores
from engine.core.limits import LIMITS
from engine.credentials import conceal_all
from engine.hooks import commits


class EngineConfig(AppConfig):
    name = "engine"
    verbose_name = _("Flows")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from engine.classifier import retention
        from engine.events import delivery, expiry, waits
        from engine.flows import requirements
        from engine.metrics import snapshots, tallies
        from engine.middleware import cache
        from engine.outbox import messages, sending
        from engine.restores import detection
        from engine.runner import startup_checks
        from engine.sql import audit_log_guard
        from engine.subjects.storing import SubjectParticipant
        from engine.transitions import ended_runs, rate_lines
        from engine.triggers import callbacks, schedules
        from engine.uploads import jobs

        commits.register(callbacks.CallbackParticipant())
        commits.register(waits.EventParticipant())
        commits.register(SubjectParticipant())
        checks.register(startup_checks.check_middleware)
        post_migrate.connect(startup_checks.declare_permissions, sender=self)
        post_migrate.connect(audit_log_guard.install, sender=self)
        chores.every(60, cache.remove_expired)
        chores.every(5, snapshots.take_snapshot)
        chores.every(ended_runs.SAVE_SECONDS, ended_runs.save_ended_runs)
        chores.every(tallies.MERGE_SECONDS, tallies.merge_tallies)
        chores.every(1, jobs.advance_due)
        chores.every(3600, jobs.remove_old_uploads)
        chores.every(1, sending.dispatch)
        chores.every(3600, messages.remove_old)
        chores.every(delivery.CHECK_SECONDS, delivery.deliver_due)
        chores.every(expiry.expiry_period(), expiry.remove_expired_events)
        chores.every(rate_lines.CHECK_SECONDS, rate_lines.shorten_lines)
        chores.every(1, schedules.fire_due)
        chores.every(3600, retention.remove_unused)
        chores.every(requirements.REPORT_SECONDS, requirements.report_met)
        chores.every(detection.CHECK_SECONDS, detection.notice_restore)
        conceal_all()
        for limit in fields(LIMITS):
            setattr(LIMITS, limit.name, getattr(settings, f"TOOLSNODE_{limit.name.upper()}"))
