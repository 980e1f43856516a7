import gzip
import re

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from scheduling.collection import periodic
from scheduling.collection.snapshots import held
from scheduling.models import Action, Gap, StoredCluster
from scheduling.sources.files.own_dumps import write_own_dump
from scheduling.store.snapshots import assessments, clusters, states
from tests.scheduling.store.recorder import with_uid
from tests.support import builders as b
from tests.support import site
from tests.support.archives import tar
from tests.support.pages import words


def upload(client, *objects, name="", data=None):
    file = SimpleUploadedFile("dump.json", data or gzip.compress(b.dump_text(*objects).encode("utf-16")))
    return client.post("/upload/", {"files": [file], "name": name}, follow=True)


def test_with_no_cluster_the_first_page_offers_an_upload_and_the_demo(owner):
    assert all(text in owner.get("/").text for text in ("Upload a dump", "Try the demo"))
    assert "have not been given access" in site.viewer(namespaces="").get("/").text


def test_an_upload_says_what_it_read_and_a_later_one_adds_history(owner):
    assert "Read 1 node and 1 pod from 1 file." in upload(owner, b.node("n1"), b.pod("web")).text
    assert "a:NoSchedule" in upload(owner, b.node("n1", "a:NoSchedule"), b.pod("web")).text
    assert Action.objects.get().change == "added"


def test_unrelated_unnamed_uploads_stay_apart(owner):
    upload(owner, b.node("n1"))
    upload(owner, b.node("other"))
    assert [each.name for each in StoredCluster.objects.all()] == ["dump", "dump-2"]
    assert "dump-2" in owner.get("/").text


def test_an_upload_is_never_merged_into_a_live_cluster(prod, owner):
    response = upload(owner, b.node("n1"), name="prod")
    assert (response.status_code, "taken by another cluster" in response.text) == (400, True)
    assert StoredCluster.objects.get().head == prod.head


def test_an_upload_of_another_cluster_under_a_name_in_use_is_refused(owner):
    upload(owner, with_uid(b.node("n1"), "one"), name="acme")
    response = upload(owner, with_uid(b.node("n1"), "two"), name="acme")
    assert (response.status_code, "Store it under another name" in response.text) == (400, True)
    assert StoredCluster.objects.get().head == 1


def test_a_retired_cluster_stays_open_to_its_viewers_and_is_never_stale(owner, settings):
    site.store(b.node("n1"), minutes_ago=600)
    viewer, old = site.viewer(), StoredCluster.objects.get()
    with held(old) as lease:
        clusters.retire(lease)
    old.refresh_from_db()
    assert viewer.get("/").url == f"/c/{old.slug}/"
    assert viewer.get("/c/prod/").status_code == 404
    fleet = owner.get("/").text
    assert (old.name in fleet, "retired" in fleet, "stale" in fleet) == (True, True, False)
    settings.PODFIT_METRICS_TOKEN = "token"
    metrics = owner.get("/metrics", headers={"Authorization": "Bearer token"}).text
    assert ('cluster="prod"' in metrics, "until" in metrics) == (True, False)


def test_a_bad_or_oversized_upload_names_its_cause_and_stores_nothing(owner, settings):
    assert "Cannot use dump.json: it is cut short" in upload(owner, data=b'{"items": [{"kind": "No').text
    settings.PODFIT_LARGEST_UPLOAD = 2**20
    assert "which is the limit" in upload(owner, data=gzip.compress(b" " * 2**21)).text
    assert not StoredCluster.objects.exists()


def test_the_demo_is_labelled_and_has_its_story(owner):
    assert "made-up data" in owner.post("/demo/", follow=True).text
    stored = StoredCluster.objects.get()
    cluster, assessment = states.newest_state(stored), assessments.newest_assessment(stored)
    assert len(cluster.names) == 41
    assert 280 <= len(cluster.objects.pods) <= 320
    assert len({each.cause.rule for each in assessment.stuck}) == 7
    assert {each.cause.device_taint for each in assessment.stuck} == {None, "gpu.nvidia.com/xid=79:NoExecute"}
    assert not assessment.short
    assert {each.change for each in Action.objects.all()} == {"added", "removed", "lost", "flapping"}
    assert Gap.objects.count() == 1
    assert (stored.taken_at - stored.snapshots.earliest("number").taken_at).days == 7


def test_a_cluster_named_like_an_arn_gets_a_plain_address(owner):
    response = upload(owner, b.node("n1"), name="arn:aws:eks:eu-west-1:123:cluster/prod")
    assert response.redirect_chain[0][0].startswith("/c/arnawsekseu-west-1123clusterprod-")


def test_the_fleet_takes_no_more_queries_for_more_clusters(owner):
    def queries_with(*names):
        for name in names:
            site.store(b.node("n1", "a:NoSchedule"), b.pod("app", on="n1"), name=name)
        periodic.look_ahead_where_due()
        owner.get("/clusters/")
        with CaptureQueriesContext(connection) as queries:
            page = owner.get("/clusters/").text
        return len(queries), page.count('data-label="Stranded">1<')

    queries, stranded = queries_with("a", "b")
    assert (stranded, queries_with("c", "d", "e")) == (2, (queries, 5))


def test_an_upload_may_be_a_support_bundles_archive(owner):
    bundle = tar({"b/nodes.json": b.dump_text(b.node("n1")), "b/pods/shop.json": b.dump_text(b.pod("web"))})
    assert "Read 1 node and 1 pod from 2 files." in upload(owner, data=bundle).text


def test_the_upload_page_gives_no_advice_for_a_terminal(owner):
    served = b.dump_text(with_uid(b.node("n1"), "one"))
    responses = [
        owner.get("/upload/"),
        upload(owner, data=tar({"nodes.json": served, "web.yaml": b.dump_text(b.deployment("web"))}), name="acme"),
        upload(owner, with_uid(b.node("n1"), "two"), name="acme"),
        upload(owner, b.pod("web")),
        upload(owner, data=b"{{ .Values.name }}"),
        upload(owner, data=b"{"),
    ]
    assert [response.status_code for response in responses] == [200, 200, 400, 400, 400, 400]
    for response in responses:
        assert not re.findall(r"kubectl get|podfit (?:forget|dump)|helm template| --?[a-z]", words(response))


def confirmation(client, slug):
    return {"shown": re.search(r'name="shown" value="([^"]+)"', client.get(f"/c/{slug}/remove/").text)[1]}


def test_an_upload_is_removed_only_as_it_was_when_confirmed(owner):
    upload(owner, b.node("n1"), name="oops")
    assert 'href="/c/oops/remove/"' in owner.get("/clusters/").text
    confirmed = confirmation(owner, "oops")
    upload(owner, b.node("n1", "a:NoSchedule"), name="oops")
    assert "2 dumps" in owner.post("/c/oops/remove/", confirmed).text
    assert StoredCluster.objects.exists()
    assert "Removed oops." in owner.post("/c/oops/remove/", confirmation(owner, "oops"), follow=True).text
    assert not StoredCluster.objects.exists()
    assert not Action.objects.exists()


def test_a_live_or_retired_clusters_history_cannot_be_removed(prod, owner):
    for source in ("live", "retired"):
        StoredCluster.objects.update(source=source)
        assert "Remove" not in owner.get("/clusters/").text
        response = owner.post("/c/prod/remove/", {"shown": f"{prod.lineage} {prod.head}"}, follow=True)
        assert "prod was not uploaded" in response.text
    assert StoredCluster.objects.get().head == prod.head


def test_the_list_of_clusters_takes_in_a_new_one_and_marks_the_current(owner):
    assert "HX-Refresh" not in site.fragment(owner, "/clusters/", "welcome").headers
    for name in ("prod", "stage"):
        site.store(b.node("n1"), name=name)
    assert site.fragment(owner, "/clusters/", "welcome").headers["HX-Refresh"] == "true"
    assert "stage current" in words(site.fragment(owner, "/clusters/?cluster=stage", "clusters"))
    menu = site.fragment(owner, "/clusters/?cluster=stage", "cluster-choices").text
    assert re.findall(r'aria-current="true">(\w+)', menu) == ["stage"]
    assert "stage" not in words(site.fragment(site.viewer(), "/clusters/?cluster=prod", "cluster-choices"))


def test_an_upload_may_be_podfits_own_dump(owner):
    cluster = b.cluster(b.node("n1"), b.pod("web"))
    assert "Read 1 node and 1 pod" in upload(owner, data=write_own_dump(cluster.objects, cluster.facts)).text
