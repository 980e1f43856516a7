from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.plugins.preferences.load import Arithmetic, Load, LoadScore, ScoresByLoad
from scheduling.engine.plugins.scores import MAX_SCORE

_HALF = MAX_SCORE // 2


class NodeResourcesBalancedAllocation(Plugin, ScoresByLoad):
    name = "NodeResourcesBalancedAllocation"
    title = "CPU and memory out of balance"
    word = "balance"
    meaning = "Favours nodes whose CPU and memory would be about equally full. It refuses none."
    position = 200
    reads = Reads.NOTHING  # it has no filter, so nothing puts a verdict of its in doubt
    weight = 1

    @staticmethod
    def load_score(cluster: Cluster, incoming: IncomingPod) -> LoadScore | None:
        requests = incoming.shape.requests
        is_best_effort = "cpu" not in requests and "memory" not in requests
        if is_best_effort and features.BALANCE_SKIPS_BEST_EFFORT.is_on(cluster.version):
            return None
        formula = _change_of_balance if features.BALANCE_SCORES_THE_CHANGE.is_on(cluster.version) else _balance
        return LoadScore(formula, requests.get("cpu", 0), requests.get("memory", 0), non_zero=False)

    @staticmethod
    def merit(cluster: Cluster) -> str:
        return "a better balance of CPU and memory"


def _balance(math: Arithmetic, load: Load, cpu: int, memory: int) -> int:
    size = load.size
    cpu_share = math.min(1.0, (load.cpu_used + cpu) / size.cpu_divisor)
    memory_share = math.min(1.0, (load.memory_used + memory) / size.memory_divisor)
    # A node that lacks either resource is never out of balance.
    deviation = size.has_both * abs(cpu_share - memory_share) / 2
    return math.whole((1 - deviation) * MAX_SCORE)


def _change_of_balance(math: Arithmetic, load: Load, cpu: int, memory: int) -> int:
    """From 50 to 100, and 75 where the pod changes nothing."""
    gain = _balance(math, load, cpu, memory) - _balance(math, load, 0, 0)
    return _HALF + math.quotient(_HALF + gain, 2)
