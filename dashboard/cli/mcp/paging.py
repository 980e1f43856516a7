"""A command's text, in pages that a model has room for."""

import textwrap

from scheduling.engine.errors import InputError

LONGEST_PAGE = 8000  # characters: about 2,000 tokens
# The text speaks of flags, and a tool has parameters.
_HINTS = {
    "-v shows all": "verbose=true shows all",
    "-v says why": "verbose=true says why",
    "--only runbook prints it": "verbose=true prints it",
    " (--only plan prints just this)": "",
    "-o json names them all": "Ask about one workload to see whether it is among them",
}


def page_of(text: str, number: int, essentials: list[str]) -> str:
    """`essentials` are sentences that no page may lack, wherever in the text they stand."""
    for hint, for_a_model in _HINTS.items():
        text = text.replace(hint, for_a_model)
    pages = _pages(text)
    if number > len(pages):
        raise InputError(f"There is no page {number}: the last is {len(pages)}.")
    page = pages[number - 1].strip("\n")
    lines = [page, *(sentence for sentence in essentials if sentence not in page)]
    if number < len(pages):
        lines.append(
            f"Cut short: this is page {number} of {len(pages)}. "
            f"Ask again with page={number + 1} for the next, or ask about less."
        )
    return "\n".join(lines)


def _pages(text: str) -> list[str]:
    pages = [""]
    for line in text.splitlines():
        for piece in [line] if len(line) < LONGEST_PAGE else textwrap.wrap(line, LONGEST_PAGE - 1):
            if len(pages[-1]) + len(piece) >= LONGEST_PAGE:
                pages.append("")
            pages[-1] += f"{piece}\n"
    return pages
