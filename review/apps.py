from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ReviewConfig(AppConfig):
    name = "review"
    verbose_name = _("Review")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from engine import chores
        from engine.hooks import commits, queues, review, schedules
        from review.engine_hooks import DecisionLabels, QueueAccess, TaskAnswers, TaskParticipant
        from review.learning import replaying, replays, retraining
        from review.notices.alerts import FailedRunParticipant, note_skipped_time
        from review.notices.digests import gather
        from review.quality.drift import watch_certificates
        from review.tasks.apply_decision import settle_due
        from review.tasks.search_backfill import backfill_search
        from review.tasks.staffing import staffed_queues

        commits.register(TaskParticipant())
        commits.register(FailedRunParticipant())
        schedules.skipped.install(note_skipped_time)
        review.answers.install(TaskAnswers())
        review.labels.install(DecisionLabels())
        review.task_access.install(QueueAccess())
        queues.staffed.install(staffed_queues)
        chores.every(1, settle_due)
        chores.every(60, backfill_search)
        chores.every(30, watch_certificates)
        chores.every(1, gather)
        chores.every(2, retraining.retrain_queued)
        chores.every(60, retraining.queue_scheduled)
        chores.every(2, replaying.replay_queued)
        chores.every(3600, replays.remove_old)
