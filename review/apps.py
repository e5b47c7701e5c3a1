from django.apps import AppConfig


class ReviewConfig(AppConfig):
    name = "review"
    verbose_name = "Review"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from engine import chores, desk
        from review.desk import TaskDesk
        from review.notices.digests import gather
        from review.quality.watching import watch_certificates
        from review.settling import settle_due

        desk.install(TaskDesk())
        chores.every(1, settle_due)
        chores.every(30, watch_certificates)
        chores.every(1, gather)
