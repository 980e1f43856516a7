"""Terms that are counted in parts, and found through indexes, must match the pods that they match one by one."""

from hypothesis import given
from hypothesis import strategies as st

from scheduling.engine.indexes.pod_index import placed_matches, term_matches_pod
from scheduling.engine.indexes.term_parts import signed_parts
from scheduling.engine.model.incoming_pod import IncomingPod, by_node
from scheduling.engine.plugins.evaluation import evaluate
from tests.support import builders as b

NAMESPACES = {"a": {"team": "x"}, "b": {"team": "y"}, "c": {}}


def selectors(*choices):
    return st.lists(st.sampled_from(choices), max_size=3).map(
        lambda texts: {"matchExpressions": [b.expression(text) for text in texts]}
    )


terms = st.fixed_dictionaries(
    {
        "topologyKey": st.sampled_from([b.HOST, b.ZONE]),
        "labelSelector": selectors("t Exists", "t NotIn 1", "t NotIn 1,2", "t In 1", "t In 2,3", "u NotIn 1"),
    },
    optional={
        "namespaces": st.lists(st.sampled_from("abc"), max_size=2),
        "namespaceSelector": selectors("team Exists", "team NotIn x", "team In x,y", "team In y"),
    },
)
pods = st.tuples(
    st.sampled_from("abc"),
    st.dictionaries(st.sampled_from("tu"), st.sampled_from("123")),
    st.lists(terms, max_size=2),
    st.sampled_from(["n0", "n1", "n2", "n3"]),
)


def cluster_of(drawn):
    objects = [b.node(f"n{number}", zone=f"z{number % 2}") for number in range(4)]
    objects += [b.namespace(name, labels) for name, labels in NAMESPACES.items()]
    for number, (namespace, labels, avoided, node) in enumerate(drawn):
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": avoided}}
        objects.append(b.pod(f"p{number}", on=node, namespace=namespace, labels=labels, affinity=affinity))
    return b.cluster(objects, version="v1.33.0")


@given(st.lists(pods, min_size=1, max_size=6))
def test_parts_add_up_to_their_term(drawn):
    cluster = cluster_of(drawn)
    for shape in cluster.objects.shapes.values():
        for term in shape.anti_affinity:
            for pod in cluster.objects.pods.values():
                parts = signed_parts(cluster, term).items()
                total = sum(sign for part, sign in parts if pod in placed_matches(cluster, part))
                assert total == term_matches_pod(cluster, term, pod)


@given(st.lists(pods, min_size=2, max_size=6))
def test_a_pod_fits_the_nodes_where_no_pair_conflicts(drawn):
    cluster = cluster_of(drawn)
    mover, *others = cluster.objects.pods.values()

    def avoids(pod, other, first, second):
        labels = [cluster.objects.nodes[name].labels for name in (first, second)]
        terms = cluster.shape_of(pod).anti_affinity
        shared = [term for term in terms if labels[0][term.topology_key] == labels[1][term.topology_key]]
        return any(term_matches_pod(cluster, term, other) for term in shared)

    def is_free(node):
        return not any(avoids(mover, pod, node, pod.node) or avoids(pod, mover, node, pod.node) for pod in others)

    evaluation = evaluate(cluster, IncomingPod(mover, cluster.shape_of(mover), leaving=by_node([mover])))
    assert cluster.names_in(evaluation.fits) == list(filter(is_free, cluster.names))
