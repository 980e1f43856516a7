class InputError(ValueError):
    """Something a person gave us cannot be used. The message names the cause and the next step."""
