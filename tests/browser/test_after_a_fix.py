"""From a Pending pod's page to Ready, with the real controllers and scheduler. The test plays the kubelet."""

import shlex

import pytest
from playwright.sync_api import expect

from tests.support import builders as b
from tests.support import rollouts as r
from tests.support.deployment import Deployment
from tests.support.processes import wait_until
from tests.support.programs import program
from tests.support.visitor import Visitor

TAINT = "dedicated=pci:NoSchedule"
MISTYPED = "dedicated=PCI:NoSchedule"


class Scene:
    def __init__(self, control_plane, site, visitor):
        self.control_plane, self.site, self.visitor = control_plane, site, visitor

    def pod(self, is_wanted):
        """Waits for such a pod."""
        return wait_until(lambda: next(filter(is_wanted, self.control_plane.items("v1", "Pod")), None), "the pod")

    def make_ready(self, pod):
        path = f"{self.control_plane.path_of(pod)}/status"
        self.control_plane.patch(path, {"status": {"phase": "Running", **r.READY}})

    def open_page_of(self, pod):
        url = f"{self.visitor.origin}/c/test/pods/default/{name_of(pod)}/"
        self.site.wait_until(lambda: self.visitor.page.request.get(url).ok, "the pod's page")
        self.visitor.page.goto(url)

    def reload_until(self, text):
        def is_shown():
            assert self.visitor.page.reload().status == 200
            return text in " ".join(self.visitor.page.locator("body").inner_text().split())

        self.site.wait_until(is_shown, repr(text), interval=0.3)

    def run_first_checked_fix(self):
        fix = self.visitor.page.locator(".fix", has_text="Checked").first
        commands = fix.locator("> .command pre").all_inner_texts()
        assert commands
        for command in commands:
            self.control_plane.kubectl(*shlex.split(command)[1:])


def name_of(pod):
    return pod["metadata"]["name"]


def is_placed(pod):
    return "nodeName" in pod["spec"]


def is_refused(pod):
    return any(condition.get("reason") == "Unschedulable" for condition in pod["status"].get("conditions", []))


@pytest.fixture
def scene(control_plane, browser, tmp_path):
    control_plane.create(b.node("n1", TAINT))
    control_plane.start_controllers(["deployment", "replicaset", "statefulset", "daemonset"])
    flags = [f"--kubeconfig={control_plane.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    control_plane.launch(program("kube-scheduler"), *flags)
    with Deployment(tmp_path, control_plane.kubeconfig) as site:
        site.web()
        site.wait_until(lambda: site.cluster()["head"], "the first snapshot")
        with Visitor(browser, site) as visitor:
            yield Scene(control_plane, site, visitor)


def test_a_deployments_old_pod_follows_the_fix_through_to_ready(scene):
    page = scene.visitor.page
    scene.control_plane.create(b.deployment("web", MISTYPED))
    scene.open_page_of(scene.pod(is_refused))
    scene.reload_until("Blocked")
    link = scene.visitor.copied(page.get_by_role("button", name="Copy link"))

    scene.run_first_checked_fix()
    successor = scene.pod(is_placed)
    scene.reload_until(f"of an old revision. In its place is default/{name_of(successor)}, which is starting on n1")
    expect(page.locator("main")).not_to_contain_text("Blocked")

    scene.make_ready(successor)
    outcome = f"This pod is gone. In its place is default/{name_of(successor)}, which is Ready on n1."
    scene.reload_until(outcome)

    page.goto(link)
    scene.visitor.click("See it now")
    scene.visitor.sees(outcome)
    scene.visitor.click(name_of(successor))
    scene.visitor.sees("Runs on n1")


def test_an_on_delete_stateful_set_is_stranded_as_foretold_and_then_mended(scene):
    control_plane = scene.control_plane
    control_plane.create(b.stateful_set("db", TAINT, spec=r.ON_DELETE))
    first = scene.pod(is_placed)
    scene.make_ready(first)
    scene.open_page_of(first)
    scene.reload_until("For a replacement, 1 of 1 node fits")

    control_plane.kubectl("patch", "statefulset", "db", "-p", '{"spec":{"template":{"spec":{"tolerations":null}}}}')
    scene.reload_until("It could not come back")
    scene.visitor.sees(f"no longer tolerates {TAINT}")

    control_plane.kubectl("delete", "pod", "db-0", "--force", "--grace-period=0")
    scene.pod(is_refused)
    scene.reload_until("Pending for")

    scene.run_first_checked_fix()
    scene.make_ready(scene.pod(is_placed))
    scene.reload_until("in place of any earlier one of this name, and is Ready on n1")


def test_a_daemon_sets_oversized_pod_is_followed_by_one_that_fits(scene):
    scene.control_plane.create(b.node("gpu-1", "team=ml:NoSchedule", cpu="64"))
    scene.control_plane.create(b.daemon_set("agent", TAINT, cpu="5"))
    scene.open_page_of(scene.pod(is_refused))
    scene.reload_until("needs 5 cpu")

    scene.run_first_checked_fix()
    successor = scene.pod(is_placed)
    scene.make_ready(successor)
    scene.reload_until(f"In its place is default/{name_of(successor)}, which is Ready on n1.")
