"""Derive clnet's built-in gene lists from the Gene Ontology annotations in Bioconductor's org.Hs.eg.db.

    sudo apt-get install r-bioc-org.hs.eg.db
    python scripts/make_gene_lists.py

It writes a table for each list, and release.json with their source and credit. R is not run.
"""

import argparse
import json
import re
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path("/usr/lib/R/site-library/org.Hs.eg.db")
FOLDER = Path(__file__).parents[1] / "clnet" / "inputs" / "lists"


class Definition(NamedTuple):
    """A list has the protein-coding genes that are annotated to each of its terms, or to a descendant."""

    members: str
    terms: dict[str, str]


LISTS = {
    "human-tfs": Definition(
        "human transcription factors", {"GO:0003700": "DNA-binding transcription factor activity"}
    ),
    # Cyclins, chemokines and co-receptors are annotated with the activity of kinases that they switch on.
    # Unlike those, they bind no ATP.
    "human-kinases": Definition(
        "human protein kinases", {"GO:0004672": "protein kinase activity", "GO:0005524": "ATP binding"}
    ),
}
CREDIT = (
    "Gene Ontology annotations, by the Gene Ontology Consortium (geneontology.org), under CC BY 4.0 "
    "(creativecommons.org/licenses/by/4.0). They are taken, with NCBI Gene's symbols and ids and Ensembl's "
    "ids, from Marc Carlson's org.Hs.eg.db (Bioconductor, Artistic-2.0). clnet selects genes from them."
)
_PLAIN_ALIAS = re.compile(r"[A-Z][A-Z0-9-]{3,}|C[\dXY]+orf\d+")  # spelled as an official symbol would be

Names = dict[int, list[str]]  # by the database's own key for a gene


def names_in(database: sqlite3.Connection, table: str, column: str) -> Names:
    """Return each gene's distinct values in a column."""
    names = defaultdict(list)
    for gene, name in database.execute(f"SELECT DISTINCT _id, {column} FROM {table} ORDER BY {column}"):
        names[gene].append(name)
    return names


def genes_of(database: sqlite3.Connection, definition: Definition) -> set[int]:
    """Return the protein-coding genes with all the terms, by any evidence, less fusions of two neighbours."""
    query = """
        SELECT _id FROM go_mf_all JOIN genetype USING (_id) JOIN gene_info USING (_id)
        WHERE go_id = ? AND gene_type = 'protein-coding' AND gene_name NOT LIKE '%readthrough%'
    """
    return set.intersection(
        *({gene for (gene,) in database.execute(query, [term])} for term in definition.terms)
    )


def safe_aliases(database: sqlite3.Connection) -> Names:
    """Return the aliases, former symbols among them, that no other gene has as an alias or a symbol."""
    aliases = names_in(database, "alias", "alias_symbol")  # a gene's symbol is among its aliases
    owners = defaultdict(set)
    for gene, names in aliases.items():
        for name in names:
            owners[name.upper()].add(gene)
    return {
        gene: [name for name in names if len(owners[name.upper()]) == 1 and _PLAIN_ALIAS.fullmatch(name)]
        for gene, names in aliases.items()
    }


def make(package: Path, folder: Path) -> None:
    """Write the lists and their release into a folder, from an installed org.Hs.eg.db."""
    file = package.absolute() / "extdata" / "org.Hs.eg.sqlite"
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
        metadata = dict(database.execute("SELECT name, value FROM metadata"))
        symbols = names_in(database, "gene_info", "symbol")
        entrez = names_in(database, "genes", "gene_id")
        ensembl = names_in(database, "ensembl", "ensembl_id")
        aliases = safe_aliases(database)
        members = {name: genes_of(database, definition) for name, definition in LISTS.items()}

    for name, genes in members.items():
        lines = ["symbol\tentrez\tensembl\taliases"]
        for gene in sorted(genes, key=symbols.__getitem__):
            others = [alias for alias in aliases.get(gene, []) if alias not in symbols[gene]]
            lines.append("\t".join(map(",".join, [symbols[gene], entrez[gene], ensembl[gene], others])))
        (folder / f"{name}.tsv").write_text("\n".join(lines) + "\n", "utf-8")
        print(f"{name}: {len(genes):,} genes")

    (version,) = re.findall(r"(?m)^Version: (\S+)", (package / "DESCRIPTION").read_text("utf-8"))
    release = {
        "release": f"org.Hs.eg.db {version}",
        "ontology": metadata["GOSOURCEDATE"],
        "annotations": metadata["GOEGSOURCEDATE"],
        "ensembl": metadata["ENSOURCEDATE"],
        "credit": CREDIT,
        "lists": {name: definition._asdict() for name, definition in LISTS.items()},
    }
    (folder / "release.json").write_text(json.dumps(release, indent=2) + "\n", "utf-8")


def main() -> None:
    """Make the lists as the command line says."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--package", type=Path, default=PACKAGE, help="where org.Hs.eg.db is installed")
    parser.add_argument("--output", type=Path, default=FOLDER, help="the folder to write into")
    arguments = parser.parse_args()
    if not (arguments.package / "DESCRIPTION").is_file():
        parser.error(f"{arguments.package} is no R package. Install org.Hs.eg.db, or give --package.")
    arguments.output.mkdir(parents=True, exist_ok=True)
    make(arguments.package, arguments.output)


if __name__ == "__main__":
    main()
