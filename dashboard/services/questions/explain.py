"""Of the pods and workloads that are named, or else of all that wait."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from dashboard.services import presenting
from dashboard.services.questions.base import Answer, Question
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.errors import InputError
lazy from dashboard.services import shortfalls, subjects
lazy from dashboard.services.questions.vantage import Vantage
lazy from scheduling.engine.model.selectors import parse_selector

# A diagnosis names every node.
_MOST_NODE_NAMES_SENT = 2_500_000
# More than short text or Markdown shows in full.
_MOST_IN_FULL = 12


class ExplainAnswer(Answer, kw_only=True):
    diagnoses: list[Diagnosis]
    now: float


class ExplainQuestion(Question[ExplainAnswer], kw_only=True):
    verb = "explain"
    answer_type = ExplainAnswer

    names: tuple[str, ...] = ()
    selector: str = ""
    is_brief: bool = False  # of many that wait, only the first few need their evidence

    def answer(self, vantage: Vantage) -> ExplainAnswer:
        if self.names and self.selector:
            raise InputError("Give names or a selector, not both.")
        answer = ExplainAnswer(diagnoses=[], now=vantage.now, scope=vantage.scope_words(self.namespace))
        answer.remarks = vantage.check_namespace(self.namespace)
        answer.caveats = vantage.caveats()
        if self.names:
            answer.diagnoses = diagnose_named(vantage, self.names, self.namespace, self.usual_namespace)
        else:
            self._add_waiting(answer, vantage)
        return answer

    def _add_waiting(self, answer: ExplainAnswer, vantage: Vantage) -> None:
        def is_asked_for(namespace: str) -> bool:
            return self.reports(namespace) and vantage.sees(namespace)

        cluster = vantage.cluster
        requirements = parse_selector(self.selector)
        waiting = subjects.waiting_subjects(cluster, is_asked_for, requirements, vantage.now)
        if not self.is_brief:
            _check_size(vantage, len(waiting))
        diagnoses = subjects.diagnose_waiting(cluster, waiting, vantage.now)
        answer.diagnoses = _in_brief(vantage, diagnoses) if self.is_brief else _in_full(vantage, diagnoses)
        answer.caveats += shortfalls.caveats(subjects.short_of_pods(cluster, is_asked_for, requirements))


def diagnose_named(vantage: Vantage, names: tuple[str, ...], namespace: str, usual_namespace: str) -> list[Diagnosis]:
    _check_size(vantage, len(names))
    diagnoses = []
    for name in subjects.with_kinds(names):
        diagnoses += subjects.diagnose(vantage.cluster, vantage.find(name, namespace, usual_namespace), vantage.now)
    return _in_full(vantage, diagnoses)


def _check_size(vantage: Vantage, diagnoses: int) -> None:
    nodes = len(vantage.cluster.objects.nodes)
    if vantage.is_shared and diagnoses * nodes > _MOST_NODE_NAMES_SENT:
        raise InputError(
            f"{diagnoses:,} diagnoses of {nodes:,} nodes are more than a server sends in full: "
            "ask for fewer with -n or -l, or leave out -v and -o json."
        )


def _in_full(vantage: Vantage, diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    return vantage.shown(vantage.with_history(diagnoses))


def _in_brief(vantage: Vantage, diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    brief = vantage.shown([_without_evidence(diagnosis) for diagnosis in diagnoses])
    positions = list(_leading_positions(brief))
    for position, whole in zip(positions, _in_full(vantage, [diagnoses[each] for each in positions]), strict=True):
        brief[position] = whole
    return brief


def _leading_positions(diagnoses: list[Diagnosis]) -> Iterator[int]:
    """Of the first few, and of the first of each of a verdict's first few sorts."""
    sorts_by_verdict: defaultdict[str, set[object]] = defaultdict(set)
    for position, diagnosis in enumerate(diagnoses):
        sort, sorts = presenting.sort_of(diagnosis), sorts_by_verdict[diagnosis.verdict]
        if position < _MOST_IN_FULL or (sort not in sorts and len(sorts) < _MOST_IN_FULL):
            yield position
        sorts.add(sort)


def _without_evidence(diagnosis: Diagnosis) -> Diagnosis:
    return replace(diagnosis, fits=[], fitting=[], rejections=[], ranking=[], fixes=[], scheduler=None, known_taints={})
