"""Brings a deployment to the point at which a test strikes."""

from contextlib import contextmanager
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import psycopg

from tests.support.builders import resource


def first_snapshot(site):
    site.wait_until(lambda: site.cluster()["head"], "the first snapshot")


def following(site, **settings):
    """A follower that has listed the cluster."""
    follower = site.follower(**settings)
    site.wait_until(lambda: site.cluster()["was_followed"], "a follower's snapshot")
    return follower


def signed_in(web):
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    browser.open(web.login_url, timeout=90).close()

    def page(path):
        with browser.open(web.url + path, timeout=90) as response:
            return response.read().decode()

    return page


@contextmanager
def writer_held_at(site, model):
    """Inside, whoever writes the model's table waits. Yields a function that tells whether anyone does."""
    table = f"scheduling_{model}"
    with psycopg.connect(site.database_url) as connection:
        connection.execute(f"LOCK TABLE {table} IN SHARE MODE")
        yield lambda: site.query("SELECT 1 FROM pg_locks WHERE relation = %s::regclass AND NOT granted", table)


class Account:
    """A service account that may read everything with these verbs."""

    def __init__(self, plane, name, verbs=("list", "watch")):
        rbac = "rbac.authorization.k8s.io"
        self._plane, self._account = plane, resource("v1", "ServiceAccount", name, "default")
        self._binding = resource(
            f"{rbac}/v1",
            "ClusterRoleBinding",
            name,
            roleRef={"apiGroup": rbac, "kind": "ClusterRole", "name": name},
            subjects=[{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
        )
        rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": list(verbs)}]
        plane.create_all([resource(f"{rbac}/v1", "ClusterRole", name, rules=rules), self._account, self._binding])

    def token(self):
        return self._plane.request("POST", f"{self._plane.path_of(self._account)}/token", {"spec": {}})["status"][
            "token"
        ]

    def expire_tokens(self):
        self._plane.delete(self._plane.path_of(self._account))
        self._plane.create(self._account)

    def withdraw(self):
        self._plane.delete(self._plane.path_of(self._binding))

    def grant(self):
        self._plane.create(self._binding)
