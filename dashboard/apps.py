from django.apps import AppConfig
from django.db.models.signals import post_migrate


class DashboardConfig(AppConfig):
    name = "dashboard"

    def ready(self) -> None:
        from dashboard.services.mutes import bind_unbound_mutes

        # It needs the engine and today's models, which a migration may not use.
        post_migrate.connect(bind_unbound_mutes, sender=self)
