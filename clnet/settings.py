"""Numbers from environment variables."""

import os

from clnet.errors import InputError


def positive_setting(name: str) -> float | None:
    text = os.environ.get(name)
    if not text:
        return None
    try:
        if 0 < float(text) < 1e12:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"{name} is {text!r}. Set it to a positive number, or unset it.")
