"""What a page's methods say of the built-in gene lists that its run used."""

from collections.abc import Mapping
from typing import Any

from clnet.inputs.built_in_lists import BY_CASE
from clnet.report.core import Report

_GENE_ONTOLOGY = (
    "Ashburner M et al. (2000). Gene Ontology: tool for the unification of biology. Nature Genetics 25, 25. "
    "doi:10.1038/75556"
)


def credit_lists(inputs: Mapping[str, Any], page: Report) -> None:
    """Define and credit each built-in list among the ``inputs`` of a ``run.json``."""
    used = {each["built_in"]["name"]: each for each in inputs.values() if "built_in" in each}
    for name, record in used.items():
        about = record["built_in"]
        terms = " and ".join(f"{title} ({term})" for term, title in about["terms"].items())
        page.methods(
            f"The list {name} has the {record['genes']:,} {about['members']} with {terms} in the annotations "
            f"of the Gene Ontology Consortium (Ashburner et al. 2000; CC BY 4.0), from {about['release']} "
            f"(ontology of {about['ontology']}).",
            _GENE_ONTOLOGY,
        )
        if any(step["action"] == BY_CASE for step in record["steps"]):
            page.methods("Its symbols were matched to the matrix's with letter case ignored.")
