from django.urls import include, path, register_converter
from django.urls.converters import StringConverter

from dashboard.access import oidc
from dashboard.api import docs, endpoints, questions
from dashboard.services.questions import protocol
from dashboard.views import (
    accounts,
    administration,
    audit,
    clusters,
    compare,
    diagnoses,
    history,
    history_pages,
    manifest,
    matrix,
    nodes,
    overview,
    search,
    sharing,
    what_if,
)


class _Name(StringConverter):
    """Whatever a dump calls something, slashes and all."""

    regex = r"[\s\S]+"


register_converter(_Name, "name")

_cluster = [
    path("", overview.overview, name="overview"),
    path("status/", overview.status, name="status"),
    path("remove/", clusters.remove, name="remove"),
    path("search/", search.search, name="search"),
    path("matrix/", matrix.matrix, name="matrix"),
    path("matrix.csv", matrix.matrix_csv, name="matrix-csv"),
    path("pods/<name:subject>/", diagnoses.pod, name="pod"),
    path("workloads/<name:key>/", diagnoses.workload, name="workload"),
    path("pin/", sharing.pin, name="pin"),
    path("pools/", nodes.pool_list, name="pools"),
    path("pools/<name:name>/", nodes.pool_page, name="pool"),
    path("nodes/<name:name>/", nodes.node_page, name="node"),
    path("taints/<name:text>/", nodes.taint_page, name="taint"),
    path("history/", history.history, name="history"),
    path("history.csv", history.history_csv, name="history-csv"),
    path("history.md", history.history_markdown, name="history-markdown"),
    path("history/<int:pk>/", history_pages.action_page, name="action"),
    path("history/entries/<int:pk>/", history_pages.entry_page, name="entry"),
    path("history/spells/<int:pk>/", history_pages.spell_page, name="spell"),
    path("compare/", compare.compare, name="compare"),
    path("audit/", audit.audit, name="audit"),
    path("audit/mute/", audit.mute, name="mute"),
    path("what-if/", what_if.what_if, name="what-if"),
    path("what-if/dedicate/", what_if.dedicate, name="dedicate"),
    path("what-if/replace/", what_if.replace, name="replace"),
    path("manifest/", manifest.manifest, name="manifest"),
]

urlpatterns = [
    path("", clusters.home, name="home"),
    path("clusters/", clusters.fleet, name="fleet"),
    path("upload/", clusters.upload, name="upload"),
    path("demo/", clusters.demo, name="demo"),
    path("c/<slug:slug>/", include(_cluster)),
    path("d/<slug:slug>/", sharing.pinned, name="pinned"),
    path("d/<slug:slug>/guest-link/", sharing.make_guest_link, name="make-guest-link"),
    path("g/<slug:secret>/", sharing.guest, name="guest"),
    path("login/", accounts.SignIn.as_view(), name="login"),
    path("login/<slug:secret>/", accounts.login_link, name="login-link"),
    path("oidc/start/", oidc.start, name="oidc-start"),
    path("oidc/callback/", oidc.callback, name="oidc-callback"),
    path("logout/", accounts.sign_out, name="logout"),
    path("account/", accounts.account, name="account"),
    path("account/password/", accounts.change_password, name="change-password"),
    path("account/tokens/<int:pk>/revoke/", accounts.revoke_token, name="revoke-token"),
    path("account/guest-links/<int:pk>/revoke/", accounts.revoke_guest_link, name="revoke-guest-link"),
    path("access/", administration.access, name="access"),
    path("access/grants/<int:pk>/revoke/", administration.revoke_grant, name="revoke-grant"),
    path("access/users/<int:pk>/", administration.manage_user, name="manage-user"),
    path("access/users/<int:pk>/disable/", administration.disable_user, name="disable-user"),
    path("access/users/<int:pk>/enable/", administration.enable_user, name="enable-user"),
    path("access/users/<int:pk>/delete/", administration.delete_user, name="delete-user"),
    path("api/v1/docs", docs.docs, name="api-docs"),
    path("api/v1/", endpoints.urls()),
    path(f"{protocol.PATH}<slug:verb>", questions.ask, name="question"),
]

handler400 = "dashboard.views.errors.bad_request"
handler403 = "dashboard.views.errors.forbidden"
handler404 = "dashboard.views.errors.not_found"
handler500 = "dashboard.views.errors.server_error"
