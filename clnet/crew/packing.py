"""What passes between ranks."""

import io
import pickle
import traceback
from typing import Any

from clnet.errors import ClnetError, DeviceError, InputError


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A matrix that is on disk is opened again where it arrives."""
        from clnet.matrix import Matrix

        if isinstance(value, Matrix) and value._origin.reopen:
            return value._origin.reopen, ()
        return NotImplemented


def pack(value: Any) -> list[Any]:
    """A pickle, and the memory of its arrays, which is not copied."""
    stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    try:
        _Pickler(stream, 5, buffer_callback=buffers.append).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(f"what a crew is given or answers must be fit to pickle ({error})") from error
    return [stream.getvalue(), *buffers]


def unpack(packed: list[Any]) -> Any:
    return pickle.loads(packed[0], buffers=packed[1:])


def copied(value: Any) -> Any:
    first, *buffers = pack(value)
    return unpack([first, *(bytearray(part.raw()) for part in buffers)])


def portable(error: BaseException) -> Exception:
    """The message and the traceback, in a type that is sure to pickle."""
    kind = next(
        (each for each in (InputError, DeviceError, ClnetError, MemoryError) if isinstance(error, each)), None
    )
    plain = kind(str(error)) if kind else RuntimeError(f"{type(error).__name__}: {error}")
    plain.add_note("".join(traceback.format_exception(error)))
    return plain
