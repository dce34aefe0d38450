"""What any method that scores edges shares: the regulators, the regulon, the exports and the page.

``Regulators``, ``Ranking`` and ``Export`` are the types of ``-r``, ``--ranking`` and ``--export``.
A method calls ``choose_genes``, scores its edges, and passes them to ``network_table`` and ``result_tables``.
Its report calls ``fill_page``, and may add parts of its own before or after that.

``network.tsv`` has the regulator, the target, the score, ``rho`` and the method's other columns. ``rho`` is
Spearman's correlation after depth and batches are removed, and gives an edge its sign. If the genes are ids
with known symbols, the tables end in ``regulator_symbol`` and ``target_symbol``, and the page shows those.
``regulon.tsv``, ``ranking.tsv`` and the exports are laid out as ARACNe's, with the score wherever that has
MI. In ``run.json``, ``findings`` gets ``edges``, ``regulators``, ``genes`` and ``samples``.

The columns of a method's edges
-------------------------------
score
    It is needed. It is at least 0, and larger for a stronger edge. For another name, pass ``score="mi"``.
pvalue
    It is needed too: the chance that independent genes reach the score.
rho
    If the method does not have it, it is computed, which holds the ranks of all genes at once.
qvalue
    If it is there, the page shows it.
support
    The share of resamples that hold the edge. Pass their number as ``resamples``. Without it, an edge counts
    as found once.
Any other
    It is written, and the page shows it if ``meanings`` explains it.

An edge has a direction, so give a pair of regulators both ways if the score has none.
"""

from typing import Annotated

from clnet.api.options import ExportOption, Option
from clnet.inputs.gene_list import GeneList
from clnet.ops.networks.exports import ExportFormat
from clnet.ops.networks.genes import Genes, choose_genes
from clnet.ops.networks.tables import network_table, ranking_table, result_tables
from clnet.report.network import fill_page

__all__ = ["Export", "Genes", "Ranking", "Regulators"]
__all__ += ["choose_genes", "fill_page", "network_table", "ranking_table", "result_tables"]

# The types of a method's options, as in ``regulators: networks.Regulators = None``.
Regulators = Annotated[
    GeneList | None, Option("A list of regulators, or human-tfs. The default is every gene.", short="-r")
]
Ranking = Annotated[bool, Option("Also write ranking.tsv, a score for every pair.", group="Output")]
Export = Annotated[list[ExportFormat] | None, ExportOption("Also write the network for another program.")]
