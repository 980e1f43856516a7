class InputError(ValueError):
    """Something a person gave us cannot be used. The message names the cause and the next step."""


class Conflict(Exception):
    """The store refuses, for a reason that lies in what it holds. The message names the cause."""
