"""What a file's name says. This is imported by every command, so it stays light."""

import re


def unpacked_name(name: str) -> str:
    """A file's name less any ending for compression."""
    return re.sub(r"(?i)(?<=.)\.(gz|bz2|xz|zst|lz4)$", "", name)
