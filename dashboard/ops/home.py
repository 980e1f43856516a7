"""PODFIT_HOME: the folder for the embedded database and the generated secret key."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from scheduling import environment


def home() -> Path:
    default = Path(environment.text("XDG_DATA_HOME", "~/.local/share")) / "podfit"
    folder = Path(environment.text("PODFIT_HOME", str(default))).expanduser().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def secret_key() -> str:
    """Linked into place, so that processes which start together all end up with one key."""
    path = home() / "secret-key"
    if not path.exists():
        with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()


def embedded_database() -> Path:
    path = home() / "podfit.sqlite3"
    # It holds sessions, and the folder may be one that others can read.
    path.touch(mode=0o600)
    return path
