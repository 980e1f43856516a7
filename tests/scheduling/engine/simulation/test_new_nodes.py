from scheduling.engine.simulation.new_nodes import add_nodes, copy_of, typical_nodes
from scheduling.engine.simulation.simulator import Simulator
from tests.support import builders as b


def test_a_typical_node_has_only_what_most_of_its_pool_has():
    odd = b.node("a-1", "team=x:NoSchedule", "debug:NoSchedule", zone="a", labels={"disk": "ssd"}, unschedulable=True)
    cluster = b.cluster(odd, b.nodes("b", 2, "team=x:NoSchedule", zone="b"))
    in_b, in_a = typical_nodes(cluster, cluster.everywhere)
    new = copy_of(in_a, "new").node

    assert in_b.labels[b.ZONE] == "b"
    assert (new.labels[b.HOST], new.labels[b.ZONE], "disk" in new.labels) == ("new", "a", False)
    assert ([*map(str, new.taints)], new.unschedulable) == (["team=x:NoSchedule"], False)


def test_a_new_node_gets_its_drivers_daemons_and_static_pods():
    proxy = b.pod("proxy-n1", on="n1", owner="Node/n1", annotations={"kubernetes.io/config.mirror": "x"}, cpu="1")
    agents = [b.daemon_set("agent", cpu="1"), b.daemon_set("gpu", pool="gpu"), b.daemon_set("huge", cpu="9")]
    cluster = b.cluster(b.node("n1"), b.csi_node("n1", 3), proxy, agents)
    simulator = Simulator(cluster)
    add_nodes(simulator, cluster, [copy_of(cluster.objects.nodes["n1"], "n2")])

    assert sorted(pod.name for pod in simulator.fork.pods_on("n2")) == ["agent-n2", "proxy-n2"]
    assert [pod.name for pod in simulator.fork.pods_on("")] == ["huge-n2"]
    assert simulator.fork.objects.csi_nodes["n2"].limits == {"disk.example.com": 3}
