"""Asks a tool's question, and gives the answer as the command line would print it."""

import io
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

from mcp.server.mcpserver.exceptions import ToolError
lazy from django.db import connections

from dashboard.cli.asking import Asker
from dashboard.cli.failures import foreseen
from dashboard.cli.mcp.paging import page_of
from dashboard.cli.terminal import printable
from dashboard.services.questions.base import Answer, Question
from scheduling.engine.errors import InputError
from scheduling.engine.wording import listing
lazy from dashboard.cli.mcp.kept_cluster import KeptCluster


class Session:
    def __init__(self, asker: Asker) -> None:
        self.asker = asker
        self._kept = KeptCluster(asker)
        self._lock = threading.Lock()

    @contextmanager
    def turn(self, *, refresh: bool = False) -> Iterator[None]:
        """One tool at a time, since they share the cluster and stdout. A foreseen failure is told to the model."""
        with self._lock:
            if refresh:
                self._kept.forget()
            try:
                yield
            except Exception as error:
                if failure := foreseen(error):
                    raise ToolError(page_of(failure.message, 1, [])) from error
                raise

    def ask[A: Answer](self, question: Question[A]) -> A:
        if self.asker.server_address:
            return self.asker.ask(question)
        if not question.needs_the_store:
            return self._kept.answer(question)
        if self.asker.paths and not self.asker.cluster:
            raise InputError("A dump has no history: start podfit mcp with --server, or name a stored --cluster.")
        try:
            return self.asker.ask(question)
        finally:
            connections.close_all()  # The next question may come on another thread, or hours later.

    def text(self, answer: Answer, show: Callable[[], None], page: int, essentials: Sequence[str] = ()) -> str:
        """Every page has the essentials, the caveats and the answer's age."""
        with redirect_stdout(io.StringIO()) as printed:
            show()
        origin = [answer.origin.age, answer.origin.page] if answer.origin else [self._kept.in_words()]
        essentials = [*essentials, *answer.remarks, *origin]
        text = page_of(printed.getvalue(), page, [printable(sentence) for sentence in essentials])
        if unsaid := [clause for clause in map(printable, answer.caveats) if clause not in text]:
            text += f"\nNot the whole picture: {listing(unsaid, len(unsaid))}."
        return text
