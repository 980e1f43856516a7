"""Where a pod that fits would most likely land, and why."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.diagnosis.scoreboard import Scoreboard
from scheduling.engine.diagnosis.steering import notes_on_steering
from scheduling.engine.model.node_sets import is_one_node
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.spread_scores import has_default_spread
from scheduling.engine.wording import listing, sentence

_MOST_RANKED = 100
_MOST_NODES_ALWAYS_SCORED = 100


def with_ranking(diagnosis: Diagnosis, evaluation: Evaluation, like: Diagnosis | None = None) -> Diagnosis:
    """`like` is of a waiting pod that the scheduler cannot tell from this one."""
    if not _has_a_choice(diagnosis, evaluation):
        return diagnosis
    if like and like.ranking:
        return replace(diagnosis, ranking=like.ranking, landing=like.landing)
    board = Scoreboard(evaluation)
    notes = [*diagnosis.notes, *notes_on_steering(board)]
    return replace(diagnosis, ranking=board.ranking(_MOST_RANKED), landing=_landing(board), notes=notes)


def _has_a_choice(diagnosis: Diagnosis, evaluation: Evaluation) -> bool:
    incoming = evaluation.incoming
    is_tied_to_a_node = incoming.node_name or is_daemon(incoming.shape)
    is_going_nowhere = diagnosis.verdict == "blocked" or diagnosis.state == "finished"
    return bool(diagnosis.fits) and not (is_tied_to_a_node or is_going_nowhere)


def _landing(board: Scoreboard) -> str:
    cluster, incoming, fits = board.evaluation.cluster, board.evaluation.incoming, board.evaluation.fits
    subject = "A replacement" if incoming.pod.node else "It"
    if is_one_node(fits):
        return f"{subject} would land on {cluster.first_in(fits).name}, the only node that fits."
    if not incoming.pod.node and fits & cluster.node_set([incoming.pod.nominated]):
        return f"It would land on {incoming.pod.nominated}: the scheduler tries its nominated node before any score."
    return " ".join([f"{subject} {_choice(board)}.", *map(sentence, _caveats(board.evaluation))])


def _choice(board: Scoreboard) -> str:
    cluster, fits = board.evaluation.cluster, board.evaluation.fits
    best = board.best_among(fits)
    if best == fits:
        return f"could land on any of the {fits.bit_count():,} nodes that fit: they tie"
    runner_up = cluster.first_in(board.best_among(fits & ~best)).name
    names = cluster.names_in(best)
    lead = board.lead(names[0], runner_up)
    if is_one_node(best):
        return f"would most likely land on {names[0]}, which {lead}"
    return f"would most likely land on one of {listing(names)}, which tie: {names[0]} {lead}"


def _caveats(evaluation: Evaluation) -> Iterator[str]:
    cluster, shape = evaluation.cluster, evaluation.incoming.shape
    if evaluation.fits.bit_count() > _MOST_NODES_ALWAYS_SCORED:
        yield "with over 100 nodes that fit, the scheduler may score only a sample, and choose another"
    if not shape.knows_limits:
        yield "this snapshot lacks the weights of preferences, preferred pod affinity and soft spread"
    if "Service" in cluster.facts.unknown and has_default_spread(shape):
        yield "Services were not read, and the scheduler spreads the pods that they select"
    yield "ImageLocality is not counted: podfit does not keep images"
