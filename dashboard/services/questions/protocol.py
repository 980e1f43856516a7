"""What the command line and a server agree on. It is no interface for other programs, which have the API."""

from http import HTTPStatus
from importlib.metadata import version

PATH = "api/questions/"
VERSION_HEADER = "Podfit-Version"
LARGEST_QUESTION = 16 * 2**20
# A status that nothing but the question itself can cause.
BAD_QUESTION = HTTPStatus.UNPROCESSABLE_CONTENT


def own_version() -> str:
    return version("podfit")


def understands(other_version: str) -> bool:
    """Answers gain fields only in a minor release. A client that passed over one could reassure wrongly."""
    return other_version.split(".")[:2] == own_version().split(".")[:2]
