"""What a file's name says. This is imported by every command, so it stays light."""

import re

PACKINGS = "gz", "bz2", "xz", "zst", "lz4"
PACKED = rf"(\.({'|'.join(PACKINGS)}))?"
"""The pattern of such an ending, if there is one."""


def unpacked_name(name: str) -> str:
    """A file's name less any ending for compression."""
    return re.sub(rf"(?i)(?<=.){PACKED}$", "", name)
