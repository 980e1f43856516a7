"""A real `podfit serve` with two clusters and two tokens, for the commands that ask a server.

"ours" is a dump of the two teams in site.py. "prod" has their history, and was last seen ten minutes ago.
"""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from django.contrib.auth.models import User

from dashboard.access import secrets
from dashboard.models import ApiToken
from tests.support import builders as b
from tests.support import site
from tests.support.deployment import Deployment
from tests.support.processes import Process

_SEEDING = """
from dashboard.ops import database
database.prepare()
from tests.support.served import seed
seed()
"""


class Served(NamedTuple):
    url: str
    dump: Path
    token: str
    shop_token: str  # sees the namespace shop of "ours"
    deployment: Deployment
    web: Process


@contextmanager
def serving(folder):
    dump = folder / "dump.json"
    dump.write_text(b.dump_text(site.two_teams(tainted=True)))
    with Deployment(folder, PODFIT_INTERVAL=60) as deployment:
        web = deployment.web("--from", dump, "--cluster", "ours")
        printed = subprocess.check_output([sys.executable, "-c", _SEEDING], env=deployment.environment)
        yield Served(web.url, dump, *json.loads(printed), deployment, web)


def seed():
    site.store(site.two_teams(tainted=False), minutes_ago=60)
    site.store(site.two_teams(tainted=False, evicting=True), minutes_ago=30)
    site.store(site.two_teams(tainted=True), minutes_ago=10)
    users = [User.objects.create(username="root", is_superuser=True), User.objects.create(username="shopper")]
    users[1].groups.create(name="shoppers")
    site.grant("shoppers", "ours", "shop")
    print(json.dumps([secrets.issue(ApiToken, user, None, name="ci") for user in users]))
