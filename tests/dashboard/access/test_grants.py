import pytest
from django.utils.html import strip_tags

from dashboard.models import Grant
from scheduling.models import StoredCluster
from scheduling.store.snapshots import clusters
from tests.support import site


def give(owner, cluster="prod", namespaces="shop", group="viewers"):
    return owner.post("/access/", {"form": "grant", "group": group, "cluster": cluster, "namespaces": namespaces})


def listed(owner):
    return " ".join(strip_tags(owner.get("/access/").text).split())


def test_a_grant_goes_with_its_cluster_and_does_not_open_the_next_of_that_name(prod, shopper):
    assert shopper.get("/c/prod/").status_code == 200
    prod.delete()
    site.store_two_teams()
    assert shopper.get("/c/prod/").status_code == 404
    assert not Grant.objects.exists()


def test_a_grant_stays_with_a_cluster_that_is_renamed(prod, shopper):
    StoredCluster.objects.update(name="prod-old", slug="prod-old")
    site.store_two_teams()
    assert [shopper.get(f"/c/{slug}/").status_code for slug in ("prod-old", "prod")] == [200, 404]


def test_a_mistyped_cluster_is_refused_with_the_choices(prod, owner):
    clusters.named("dev", "live")
    response = give(owner, cluster="Prod")
    assert response.status_code == 400
    assert "There is no cluster Prod. Choose prod or dev, or write * for all." in response.text
    assert not Grant.objects.exists()


@pytest.mark.parametrize(
    ("given", "doubt"),
    [
        ({"namespaces": "shop, shopp"}, "prod has no namespace shopp with anything in it. Did you mean shop?"),
        ({"namespaces": "tax", "cluster": "*"}, "No cluster has a namespace tax with anything in it."),
        ({"group": "Viewers"}, "Nobody who has signed on is in this group. Did you mean viewers?"),
        ({"cluster": "new"}, "There is no snapshot yet to check its namespaces against."),
    ],
)
def test_a_grant_that_opens_less_than_it_says_is_flagged(prod, owner, shopper, given, doubt):
    clusters.named("new", "live")
    assert "Group viewers sees shop in prod Revoke" in listed(owner)
    give(owner, **given)
    assert f"{doubt} Revoke" in listed(owner)
    assert listed(owner).count("Group viewers sees") == 1


@pytest.mark.parametrize("cluster", ["prod", "*"])
def test_identical_grants_are_stored_once(prod, owner, cluster):
    for spelling in ("shop,private-team", " private-team , shop, shop "):
        assert give(owner, cluster, spelling).status_code == 302
    assert Grant.objects.get().namespaces == "private-team, shop"


def test_a_grant_for_an_unknown_cluster_opens_nothing_and_can_be_revoked(prod, owner):
    viewer = site.viewer(namespaces="")
    grant = Grant.objects.create(group="viewers", unknown_cluster="prod", namespaces="*")
    assert viewer.get("/c/prod/").status_code == 404
    assert "It opens nothing: no cluster was stored as prod." in listed(owner)
    owner.post(f"/access/grants/{grant.pk}/revoke/")
    assert not Grant.objects.exists()
