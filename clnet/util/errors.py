"""The failures that clnet explains to its user, and its kind of warning."""

from typing import Any


class ClnetError(Exception):
    """A failure whose message says what happened and what to do. The command exits with 1.

    If a run fails after work that is worth keeping, ``partial`` is a ``Result`` that holds it, and else None.
    """

    partial: Any = None


class InputError(ClnetError, ValueError):
    """A file, matrix or option that cannot be used. The command exits with 2.

    It is a ``ClnetError``, and also a ``ValueError``.
    """


class DeviceError(ClnetError):
    """An OpenCL device is missing, or cannot do what was asked. It is a ``ClnetError``."""


class ClnetWarning(UserWarning):
    """The run goes on, but something was set aside or deserves a look. It is an ordinary Python warning."""
