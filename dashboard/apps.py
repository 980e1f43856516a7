from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class DashboardConfig(AppConfig):
    name = "dashboard"

    def ready(self) -> None:
        from dashboard.ops import sql_views
        from dashboard.services.mutes import bind_unbound_mutes

        pre_migrate.connect(sql_views.detach, sender=self)
        post_migrate.connect(sql_views.attach, sender=self)
        # It needs the engine and today's models, which a migration may not use.
        post_migrate.connect(bind_unbound_mutes, sender=self)
