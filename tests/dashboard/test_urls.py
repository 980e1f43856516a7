"""Walks every route as each kind of person. A route that is not listed here fails the test."""

from datetime import timedelta

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from dashboard.access import secrets
from dashboard.models import ApiToken, Grant, GuestLink, PinnedDiagnosis
from dashboard.ops.probes import PROBES
from scheduling.models import Action, Entry, Spell
from tests.support import site
from tests.support.site import TAINT, text_of

PUBLIC, SIGNED_IN, CLUSTER, OWN, ADMINISTRATORS = "public", "signed in", "cluster", "own", "administrators"
WRITTEN = "a plan that podfit writes, which changes other namespaces too"
TAINT_POOL = "action=taint&pool=general&taint=x:NoExecute"
HIDDEN = "Deployment/private-team/private-ledger"


def routes(made):
    """Who may use each request: (audience, path) for a GET, (audience, path, form) for a POST."""
    manifest = '{"kind": "Pod", "metadata": {"name": "new", "namespace": "shop"}, "spec": {"containers": [{"ports": '
    manifest += '[{"hostPort": 443}]}]}}'
    return [
        (PUBLIC, "/login/"),
        (PUBLIC, "/login/unknown/"),
        (PUBLIC, "/oidc/start/"),
        (PUBLIC, "/oidc/callback/"),
        (PUBLIC, made["guest"]),
        (SIGNED_IN, "/"),
        (SIGNED_IN, "/clusters/"),
        (SIGNED_IN, "/account/"),
        (SIGNED_IN, "/account/password/"),
        (SIGNED_IN, "/api/v1/docs"),
        (PUBLIC, "/api/questions/audit", {}),  # It takes only a token: see cli/test_through_a_server.py.
        (PUBLIC, "/api/v1/"),
        (PUBLIC, "/api/v1/openapi.json"),
        (SIGNED_IN, "/api/v1/clusters"),
        *((CLUSTER, f"/api/v1/clusters/prod/{rest}") for rest in ("explain", "explain?name=shop/proxy", "history")),
        *((CLUSTER, f"/api/v1/clusters/prod/{rest}") for rest in ("audit", f"what-if?{TAINT_POOL}")),
        *(
            (CLUSTER, f"/c/prod/{rest}")
            for rest in (
                "",
                f"?at={made['earlier']}",
                "status/",
                "search/?q=e",
                "search/?q=victim",
                "matrix/",
                "matrix/?fold=1&q=e",
                "matrix/?problems=1&lens=taints",
                "matrix/?row=Pod/shop/proxy&col=gpu-1",
                "matrix.csv",
                "pods/shop/proxy/",
                "pods/shop/victim/",
                "workloads/Deployment/shop/checkout/",
                "pools/",
                "pools/gpu/",
                "pools/payments/",
                "nodes/gpu-1/",
                "nodes/payments-2/",
                f"taints/{TAINT}/",
                "history/",
                "history.csv",
                "history.md",
                "history/?kind=all",
                f"history/entries/{made['entry']}/",
                f"history/spells/{made['spell']}/",
                *(f"history/{action.pk}/" for action in Action.objects.all()),
                f"compare/?since={made['earlier']}",
                "audit/",
                f"what-if/?{TAINT_POOL}",
                "what-if/?action=drain&pool=payments",
                "what-if/?1=cordon&1.pool=gpu&2=drain&2.pool=general&step=2",
                "what-if/?1=drain&1.pool=payments&why=Deployment/shop/checkout",
                "what-if/?1=drain&1.pool=general&download=runbook",
                "what-if/dedicate/?pool=gpu",
                "what-if/replace/?pool=gpu",
                "manifest/",
            )
        ),
        (CLUSTER, "/api/v1/clusters/prod/what-if/plan", "steps: [drain: {pool: general}]", "application/yaml"),
        (WRITTEN, "/api/v1/clusters/prod/what-if/dedicate?pool=gpu&taint=a:NoSchedule&stay=Deployment/shop/checkout"),
        (WRITTEN, "/api/v1/clusters/prod/what-if/replace?pool=payments&new_pool=v2"),
        (CLUSTER, "/c/prod/manifest/", {"manifest": manifest}),
        (CLUSTER, "/c/prod/pin/", {"kind": "Pod", "subject": "shop/proxy", "snapshot": 3}),
        (CLUSTER, made["pinned"]),
        (CLUSTER, f"{made['pinned']}guest-link/", {}),
        (OWN, f"/account/tokens/{ApiToken.objects.get().pk}/revoke/", {}),
        (OWN, f"/account/guest-links/{GuestLink.objects.get().pk}/revoke/", {}),
        (ADMINISTRATORS, "/c/prod/audit/mute/", {"finding": f"stranded {HIDDEN}", "note": "known"}),
        (ADMINISTRATORS, "/upload/"),
        (ADMINISTRATORS, "/c/prod/remove/"),
        (ADMINISTRATORS, "/demo/", {}),
        (ADMINISTRATORS, "/access/"),
        (ADMINISTRATORS, f"/access/users/{made['other'].pk}/"),
        *(
            (ADMINISTRATORS, f"/access/users/{made['other'].pk}/{verb}/", {})
            for verb in ("disable", "enable", "delete")
        ),
        (ADMINISTRATORS, f"/access/grants/{Grant.objects.first().pk}/revoke/", {}),
        (PUBLIC, "/logout/", {}),
    ]


@pytest.fixture
def requests(prod, owner, shopper, settings):
    settings.PODFIT_GUEST_LINKS = True
    pinned = site.pin(owner, "shop/proxy")
    secrets.issue(ApiToken, owner.user, None, name="ci")
    guest = secrets.issue(GuestLink, owner.user, timedelta(days=1), diagnosis=PinnedDiagnosis.objects.get())
    earlier = (prod.taken_at - timedelta(minutes=45)).strftime("%FT%TZ")
    entry = Entry.objects.create(cluster=prod, kind="cordon", at=prod.taken_at, last_at=prod.taken_at, node_count=2)
    made = {"entry": entry.pk, "spell": Spell.objects.filter(namespace="shop").first().pk, "other": shopper.user}
    return routes({"pinned": pinned, "guest": f"/g/{guest}/", "earlier": earlier, **made})


def send(client, path, *form):
    return client.post(path, *form) if form else client.get(path)


def all_routes(resolver, prefix=""):
    for each in resolver.url_patterns:
        route = prefix + str(each.pattern)
        yield from all_routes(each, route) if isinstance(each, URLResolver) else [route]


def test_the_walk_knows_every_route(requests):
    walked = {resolve(path.partition("?")[0]).route for _, path, *_ in requests}
    assert set(all_routes(get_resolver())) == walked
    assert set(PROBES) == {"/healthz", "/readyz", "/metrics"}


def test_a_stranger_is_sent_to_sign_in_and_learns_nothing(requests):
    for audience, path, *form in requests:
        response = send(Client(), path, *form)
        assert "private" not in text_of(response), path
        if audience != PUBLIC:
            assert response.status_code == 401 or response.headers["Location"].startswith("/login/?next="), path


def test_someone_with_no_grant_sees_no_cluster(requests):
    nobody = site.viewer(namespaces="", name="nobody")
    for audience, path, *form in requests:
        response = send(nobody, path, *form)
        if audience != PUBLIC:
            assert not any(
                word in text_of(response) for word in ("private", "checkout", "general", '"prod"', ">prod<")
            ), path
        if audience in (CLUSTER, WRITTEN, OWN, ADMINISTRATORS):
            assert response.status_code in (403, 404), path


def test_a_limited_viewer_learns_no_other_namespaces_names(requests, shopper):
    expected = {SIGNED_IN: (200, 302), CLUSTER: (200,), WRITTEN: (400,), OWN: (404,), ADMINISTRATORS: (403,)}
    for audience, path, *form in requests:
        response = send(shopper, path, *form)
        assert "private" not in text_of(response), path
        assert audience == PUBLIC or response.status_code in expected[audience], path


def test_an_administrator_can_use_everything_and_sees_every_namespace(requests, owner):
    showing = set()
    for audience, path, *form in requests:
        response = send(owner, path, *form)
        assert audience == PUBLIC or response.status_code in (200, 302), path
        showing.update([resolve(path.partition("?")[0]).url_name] if "private" in text_of(response) else [])
    # Or the limited viewer's test above would prove nothing of these.
    assert showing >= {"overview", "search", "matrix", "matrix-csv", "pod", "pools", "pool", "node", "taint", "action"}
    assert showing >= {"compare", "audit", "what-if", "manifest", "pinned", "explain", "what_if"}


@pytest.mark.parametrize(
    "template",
    [
        "/c/prod/pods/{namespace}/{name}-0/",
        "/c/prod/workloads/Deployment/{namespace}/{name}/",
        "/c/prod/matrix/?row=Deployment/{namespace}/{name}&col=payments-2",
        "/c/prod/matrix/?workload=Deployment/{namespace}/{name}",
        "/c/prod/matrix/?fold=1&open=Deployment/{namespace}/{name}",
        "/c/prod/matrix.csv?ns={namespace}",
        "/c/prod/search/?q={name}",
        "/c/prod/what-if/?action=tolerate&taint=a:NoSchedule&workload=Deployment/{namespace}/{name}",
        "/api/v1/clusters/prod/explain?name=deploy/{name}",
        "/api/v1/clusters/prod/explain?name={name}-0&namespace={namespace}",
        "/api/v1/clusters/prod/explain?namespace={namespace}",
    ],
)
def test_what_is_outside_the_scope_looks_like_what_does_not_exist(prod, shopper, template):
    def answer(prefix):
        response = shopper.get(template.format(namespace=f"{prefix}-team", name=f"{prefix}-ledger"))
        lines = text_of(response).replace(prefix, "x").splitlines()
        return response.status_code, [line for line in lines if "csrf" not in line and " ago" not in line]

    assert answer("private") == answer("missing")


def test_every_page_has_the_strict_policy_and_no_inline_code(requests, owner):
    for _, path, *form in requests:
        response = None if form else owner.get(path)
        if response and response.headers["Content-Type"].startswith("text/html"):
            assert "default-src 'none'" in response.headers["Content-Security-Policy"], path
            assert not any(text in response.text for text in ("<script>", " style=", "<style", " onclick=")), path


def test_a_post_without_the_csrf_token_is_refused(requests, owner):
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = owner.cookies
    statuses = {path: strict.post(path, *form).status_code for _, path, *form in requests if form}
    assert statuses.pop("/api/questions/audit") == 401
    assert set(statuses.values()) == {403}
