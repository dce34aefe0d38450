"""NMF and consensus programs as a clnet plugin. Use it through ``clnet.run``; its modules are not public.

``algorithm`` is the whole of ``nmf``, and ``backend`` explains the terms. ``solver`` hands out restarts, and
``iteration`` runs them and their stop tests. A batch of restarts shares every launch, and only the stop
test's verdicts come back until the batch ends. ``split_backend`` is a back end over several devices.

``validation`` fits a balanced copy of V before a survey, and ``baseline`` puts each shuffled V in the data's
place on the devices after it. ``programs`` builds consensus programs on the same solver. ``enrichment`` tests
the factors of both algorithms for gene sets, on the host.
"""

import clnet

CLNET_API = 3


@clnet.hookimpl
def clnet_algorithms() -> list[clnet.Algorithm]:
    """Register ``nmf`` and ``programs``."""
    return [
        clnet.Algorithm(
            name="nmf",
            summary="Find metagenes and sample clusters by non-negative matrix factorisation.",
            function="clnet_nmf.algorithm:nmf",
            demo="clnet_nmf.demo:planted_groups",
            report="clnet_nmf.report:report",
            tuning="clnet_nmf.tuning:nmf_jobs",
            cases="clnet_nmf.cases:nmf_cases",
            revision=2,
            tables={
                "H": "samples in columns",
                "clusters": "samples in rows",
                "W": "genes in rows",
                "minima": "genes in rows",
                "consensus": "left out",
            },
        ),
        clnet.Algorithm(
            name="programs",
            summary="Find consensus gene expression programs in single-cell counts.",
            function="clnet_nmf.programs.algorithm:programs",
            demo="clnet_nmf.demo:planted_programs",
            report="clnet_nmf.programs.report:report",
            tuning="clnet_nmf.tuning:programs_jobs",
            cases="clnet_nmf.cases:programs_cases",
            revision=2,
            tables={
                "usage": "samples in rows",
                "gene_scores": "genes in columns",
                "spectra": "genes in columns",
                "spectra_tpm": "genes in columns",
                "gene_scales": "genes in rows",
                "batch_spectra": "left out",
                "replicates": "left out",
            },
        ),
    ]
