"""Finding the saved result that a file or a folder is part of."""

from pathlib import Path

from clnet import InputError, Result, read_result
from clnet_nmf.ranks import folders_of


def result_around(path: Path) -> tuple[Result, int | None] | None:
    """Return the result that a path is, or is a part of, and the rank of its folder in a survey."""
    path = path.absolute()
    for folder in (path, *path.parents[:2]):
        if not (folder / "run.json").is_file():
            continue
        try:
            result = read_result(folder)
        except InputError:
            if folder == path:
                raise
            continue  # other programs write a run.json too
        inside = path.relative_to(folder).as_posix()
        ranks = {f"k{rank}": rank for rank in folders_of(result)}
        if path == folder or inside in ranks or inside.removesuffix(".tsv") in result:
            return result, ranks.get(inside.split("/")[0])
    return None
