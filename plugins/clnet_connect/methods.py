"""The report's paragraph of methods, and the papers to cite."""

from collections.abc import Mapping
from typing import Any

from clnet import Report
from clnet_connect.reference_null import LEAST_SETS
from clnet_connect.wording import counted

_LAMB = (
    "Lamb J et al. (2006). The Connectivity Map: using gene-expression signatures to connect small "
    "molecules, genes, and disease. Science 313, 1929. doi:10.1126/science.1132939"
)
_METHODS = {
    "zhang": (
        "the signed-rank connection score (Zhang and Gant 2008)",
        "Zhang SD and Gant TW (2008). A simple and robust method for connecting small-molecule drugs using "
        "gene-expression signatures. BMC Bioinformatics 9, 258. doi:10.1186/1471-2105-9-258",
    ),
    "wtcs": (
        "the weighted connectivity score (Subramanian et al. 2017)",
        "Subramanian A et al. (2017). A next generation Connectivity Map: L1000 platform and the first "
        "1,000,000 profiles. Cell 171, 1437. doi:10.1016/j.cell.2017.10.049",
    ),
    "ks": ("the Kolmogorov-Smirnov score", _LAMB),
    "xsum": (
        "the extreme sum score (Cheng et al. 2014)",
        "Cheng J et al. (2014). Systematic evaluation of connectivity map for disease indications. Genome "
        "Medicine 6, 95. doi:10.1186/s13073-014-0095-1",
    ),
}
_EFRON = (
    "Efron B (2004). Large-scale simultaneous hypothesis testing: the choice of a null hypothesis. Journal "
    "of the American Statistical Association 99, 96. doi:10.1198/016214504000000089"
)


def describe_methods(record: Mapping[str, Any], page: Report) -> None:
    options, findings = record["options"], record["findings"]
    how, paper = _METHODS[options["score"]]
    page.methods(
        f"Connectivity mapping (Lamb et al. 2006) compared {counted(findings['queries'], 'signature')} with "
        f"{counted(findings['profiles'], 'reference profile')} of {findings['genes']:,} genes, in "
        f"{counted(findings['sets'], 'set')}, by "
        f"{how if options['weighted'] else how.replace('weighted', 'unweighted')}.",
        _LAMB,
        paper,
    )
    if options["progression"]:
        page.methods(
            "Each signature was cut to the fewest of its top genes that reached a false discovery rate of "
            f"{options['progression']:g}, if any did; progression.tsv gives the numbers."
        )
    if findings.get("background_sets", 0) >= LEAST_SETS:
        tested = "score" if options["score"] in ("zhang", "xsum") else "area under the running sum"
        page.methods(
            f"Each set's {tested} was standardised against random genes with the signature's own signs, and "
            f"again by its median and spread over {findings['background_sets']:,} sets of the reference, as "
            "an empirical null (Efron 2004). The weaker of the two gave a two-sided p-value, and sets were "
            f"called significant at a false discovery rate of {findings['fdr']:g} (Benjamini and Hochberg).",
            _EFRON,
        )
    elif "threshold" in findings:
        null = {
            "exact": "exactly",
            "saddlepoint": "by a saddlepoint approximation",
            "monte-carlo": f"from {options['draws']:,} draws",
        }.get(
            options["null"], "by a saddlepoint approximation, or exactly for short signatures and tied ranks"
        )
        page.methods(
            f"Two-sided p-values against random signatures were found {null}, and a set was called "
            f"significant at p ≤ 1/{findings['sets']:,}."
        )
