import random

from scheduling.engine.indexes.ranking import Ranking
from tests.support import builders as b


def test_a_ranking_of_many_amounts_stays_right_as_they_change():
    dice = random.Random(1)
    cluster = b.cluster(b.nodes("n", 400))
    at_the_start = {name: dice.randrange(100_000) for name in cluster.names[:350]}
    original = Ranking(cluster, dict(at_the_start))
    amounts = at_the_start | {name: dice.randrange(100_000) for name in cluster.names[350:]}
    ranking = original.with_nodes(cluster, {name: amounts[name] for name in cluster.names[350:]})

    def check(ranking, amounts):
        asked = dice.choice(list(amounts.values())) + dice.choice([-1, 0, 1])
        assert cluster.names_in(ranking.below(asked)) == sorted(name for name in amounts if amounts[name] < asked)
        some = dice.sample(list(amounts), dice.choice([1, 3, 100]))
        assert ranking.most_among(cluster.node_set(some)) == max(amounts[name] for name in some)

    for _ in range(600):
        name = dice.choice(cluster.names)
        after = dice.randrange(-200, 200)  # they crowd into a range that has hardly a mark
        ranking.change(name, after - amounts[name])
        amounts[name] = after
        assert ranking.below(-150) == cluster.node_set(name for name in amounts if amounts[name] < -150)
        if dice.random() < 0.5:
            continue  # so changes pile up
        check(ranking, amounts)
        check(original, at_the_start)
