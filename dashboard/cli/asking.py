"""Who answers a question: a server, the store on this machine, or this process from a cluster or a dump."""

import os
from dataclasses import dataclass

from dashboard.cli.terminal import progress
from scheduling.engine.errors import InputError
lazy from dashboard.cli.reading import read_cluster
lazy from dashboard.cli.remote import Server
lazy from dashboard.cli.stored_clusters import chosen_cluster, vantage_on
lazy from dashboard.ops import database
lazy from dashboard.services.questions.base import Answer, Question
lazy from dashboard.services.questions.vantage import Vantage
lazy from scheduling.sources.kube.target import Target


@dataclass(frozen=True, kw_only=True)
class Asker:
    paths: tuple[str, ...] = ()
    kubeconfig: str = ""
    context: str = ""
    server: str | None = None  # None where the flag is not given
    cluster: str = ""

    def __post_init__(self) -> None:
        if self.server and self._names_a_local_cluster:
            raise InputError("--server cannot go with --from, --context or --kubeconfig: --cluster picks its cluster.")

    @property
    def _names_a_local_cluster(self) -> bool:
        return bool(self.paths or self.kubeconfig or self.context)

    @property
    def server_address(self) -> str:
        """A flag overrules the environment."""
        if self.server is not None:
            return self.server
        return "" if self._names_a_local_cluster else os.environ.get("PODFIT_SERVER", "")

    @property
    def target(self) -> Target:
        return Target(self.kubeconfig, self.context)

    def default_namespace(self, at: str = "") -> str:
        """Where kubectl would put, or look for, an object that names none. A stored snapshot has no kubeconfig."""
        return "default" if self.paths or self.server_address or at else self.target.namespace()

    def ask[A: Answer](self, question: Question[A]) -> A:
        if self.server_address:
            return Server(self.server_address).ask(question, self.cluster)
        if question.needs_the_store:
            return self._ask_the_store(question)
        if self.cluster:
            raise InputError("--cluster names a stored cluster: add --server or, for explain, --at now.")
        cluster = read_cluster(self.paths, self.target)
        with progress() as report:
            return question.answer(Vantage(cluster, is_dump=bool(self.paths), progress=report))

    def _ask_the_store[A: Answer](self, question: Question[A]) -> A:
        database.prepare()
        return vantage_on(chosen_cluster(self.cluster, self.kubeconfig, self.context), question.at).ask(question)
