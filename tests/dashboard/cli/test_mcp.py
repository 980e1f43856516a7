"""podfit mcp, with the SDK's own client."""

import asyncio
import os
import sys

import pytest
import yaml
from mcp import Client, StdioServerParameters

from dashboard.cli.asking import Asker
from dashboard.cli.mcp import kept_cluster, paging
from dashboard.cli.mcp.tools import server_for
from tests.support import builders as b
from tests.support.processes import PODFIT, clean_environment


def call(server, tool, **arguments):
    async def talk():
        async with Client(server) as client:
            return await client.call_tool(tool, arguments)

    return asyncio.run(talk())


def text_of(server, tool, **arguments):
    result = call(server, tool, **arguments)
    assert not result.is_error, result.content
    return result.content[0].text


def error_of(server, tool, **arguments):
    result = call(server, tool, **arguments)
    assert result.is_error
    return result.content[0].text


@pytest.fixture
def of_dump(shop_dump):
    return server_for(Asker(paths=(str(shop_dump),)))


def test_an_assistant_starts_it_and_asks_a_server_and_a_store(served, tmp_path):
    async def talk(words, environment):
        program = StdioServerParameters(command=PODFIT[0], args=[*PODFIT[1:], "mcp", *words], env=environment)
        async with Client(program) as client:
            tools = (await client.list_tools()).tools
            results = await asyncio.gather(
                client.call_tool("explain", {"names": ["deploy/checkout"], "at": "now"}),
                client.call_tool("history", {"pool": "payments"}),
            )
        assert [tool.name for tool in tools] == ["explain", "what_if", "audit", "history"]
        assert all(tool.annotations.read_only_hint for tool in tools)
        explained, history = (result.content[0].text for result in results)
        assert "Deployment shop/checkout: blocked" in explained
        assert "Stale: nothing is known after" in explained
        assert "dedicated=pci:NoSchedule stranded" in history
        return explained

    with_token = clean_environment(tmp_path, {"PODFIT_TOKEN": served.token})
    assert served.url in asyncio.run(talk(["--server", served.url, "--cluster", "prod"], with_token))
    asyncio.run(talk(["--cluster", "prod"], served.deployment.environment))


def test_it_answers_as_the_command_line_does(of_dump, run, shop_dump):
    for tool, arguments, command in [
        ("explain", {"names": ["deploy/checkout"], "verbose": True}, "explain deploy/checkout -v"),
        ("audit", {"namespace": "shop"}, "audit -n shop"),
        ("what_if", {"action": "drain", "words": ["node-1"]}, "what-if drain node-1"),
    ]:
        printed = run(*command.split(), "--from", shop_dump).stdout
        answer = text_of(of_dump, tool, **arguments)
        assert answer.startswith(printed)
        assert "\nAs of a dump" in answer.removeprefix(printed.rstrip())


def test_manifests_and_plans_come_as_text_and_no_file_is_read(of_dump, tmp_path):
    manifest = yaml.dump(b.deployment("new", namespace="shop", pool="payments"))
    (tmp_path / "new.yaml").write_text(manifest)
    plan = yaml.dump({"steps": [{"apply": {"file": str(tmp_path / "new.yaml")}}]})

    assert "1 of 1 workload would fit on no node" in text_of(of_dump, "explain", manifest=manifest)
    assert "did not come with the plan" in error_of(of_dump, "what_if", action="plan", plan=plan)
    given = {str(tmp_path / "new.yaml"): manifest}
    assert "shop/new" in text_of(of_dump, "what_if", action="plan", plan=plan, manifests=given)


def test_a_mistake_is_told_to_the_model(of_dump):
    assert "Did you mean Deployment/shop/checkout?" in error_of(of_dump, "explain", names=["chekout"])
    assert "taint takes a taint" in error_of(of_dump, "what_if", action="taint", pool="spot")
    assert "A dump has no history" in error_of(of_dump, "history")
    assert "There is no page 9" in error_of(of_dump, "audit", page=9)


def test_a_long_answer_comes_in_pages_that_each_say_what_is_missing(tmp_path):
    pods = [b.pod(f"pod-{number}", pool="payments") for number in range(60)]
    (tmp_path / "dump.json").write_text(b.dump_text(b.nodes("payments", 2, "dedicated=pci:NoSchedule"), pods))
    server = server_for(Asker(paths=(str(tmp_path / "dump.json"),)))

    assert "50 others: verbose=true shows all" in text_of(server, "explain")
    pages = [text_of(server, "explain", verbose=True)]
    while f"page={len(pages) + 1}" in pages[-1]:
        pages.append(text_of(server, "explain", verbose=True, page=len(pages) + 1))
    assert len(pages) > 2
    assert all(len(page) < paging.LONGEST_PAGE + 500 for page in pages)
    assert all("the dump has pods of one namespace only" in page for page in pages)
    assert all(f"Pod default/pod-{number}: blocked" in "".join(pages) for number in range(60))


def test_a_dump_is_read_again_once_it_is_rewritten(tmp_path):
    dump = tmp_path / "dump.json"
    server = server_for(Asker(paths=(str(dump),)))
    dump.write_text(b.dump_text(b.node("one", "a:NoSchedule"), b.pod("web")))
    os.utime(dump, (0, 0))

    assert "web: blocked" in text_of(server, "explain")
    dump.write_text(b.dump_text(b.node("one"), b.pod("web")))
    assert "web: blocked" not in text_of(server, "explain")


def test_a_large_live_cluster_is_kept_and_its_age_is_said(control_plane, monkeypatch):
    monkeypatch.setattr(kept_cluster, "QUICK_SECONDS", 0)
    monkeypatch.setattr(kept_cluster, "_KEPT_FOR", 10_000)
    server = server_for(Asker(kubeconfig=str(control_plane.kubeconfig)))
    question = {"action": "cordon", "words": ["late"]}

    assert "from the context test" in text_of(server, "audit")
    assert "(refresh=true reads it again)" in text_of(server, "audit")
    control_plane.create(b.node("late"))
    assert "There is no node late: check the name. But the cluster was read" in error_of(server, "what_if", **question)
    assert "refresh=true" not in text_of(server, "what_if", **question, refresh=True)

    monkeypatch.setattr(kept_cluster, "_KEPT_FOR", 0)
    assert "refresh=true" not in text_of(server, "what_if", **question)


def test_without_the_extra_it_says_how_to_get_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    result = run("mcp")

    assert result.exit_code == 2
    assert "pip install '.[mcp]'" in result.stderr
