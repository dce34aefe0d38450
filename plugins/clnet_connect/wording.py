"""Small helpers for messages."""


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def too_small(sets: int, least: int) -> str:
    """Say why a reference of so many sets gets no calls."""
    return (
        f"Nothing is called significant: it takes {least} sets that are not flat to tell a connection from "
        f"the background, and the reference has {sets:,}. Add profiles of other treatments to test these."
    )
