"""The OpenCL C 1.2 sources of clnet, read with ``importlib.resources``.

The engine's
    ``launch.cl`` is the contract between every kernel and the launcher, ``probe.cl`` the job that proves a
    driver works, and ``little_endian.cl`` a guard for kernels that rely on the order of bytes.
Preparation, in ``clnet/ops/``
    ``counts.cl``: sums and dense blocks of sparse counts. ``residuals.cl``: their quantile residuals.
    ``strata.cl``: quantiles within batches and strata. ``sort.cl``: ranking or sorting each row of an array.
    ``spearman.cl``: the products of pairs of rows. They include ``floats.cl``, for logarithms and the like
    with the same bits everywhere, and ``streams.cl``, for random streams.
Mutual information, in ``clnet/ops/``
    ``ranks.cl``, ``planes.cl`` and ``vectors.cl``: a resample's ranks as bit planes, with a bit for each
    sample and each halving of the range. ``mi.cl``: one pair's MI from its planes, for any kernel to include.
ARACNe
    ``apmi.cl`` and ``apmi_samples.cl``: the MI of all pairs, for few samples and for many. ``edges.cl``: the
    threshold and the votes. ``dpi.cl``: pruning. ``clr.cl``: the ranking. They include ``counters.cl``, for
    counters in local memory, and ``marks.cl``, for sets as bits.
Forest
    ``trees_by_group.cl`` and ``trees_by_item.cl``: regression trees for a GPU and for a CPU. Both include
    ``trees.cl``. ``products.cl``: exact matrix products, and the largest in each row.
Modulators
    ``subsets.cl``: ranks within subsets. ``modulation.cl``: the difference in MI. ``cmi.cl``: conditional MI.
    ``transpose.cl``, which connectivity mapping includes too: transposing squares of bits in registers.
Activity
    ``activity.cl``: weighted sums over each regulator's targets. ``activity_ulm.cl``: ULM's signatures as
    whole numbers. ``activity_groups.cl``: each gene's sums over permuted groups.
NMF and programs
    ``nmf_dense.cl``, ``nmf_sparse.cl``, ``nmf_one_pass.cl`` and ``nmf_products.cl``: sweeps over V.
    ``nmf_mma_kl.cl`` and ``nmf_mma_products.cl``: sweeps on NVIDIA's matrix units. ``nmf_halves.cl``: V and a
    factor as halves. ``nmf_mma.cl``: the units' instructions, and their imitation. ``nmf_update.cl``: updates
    and stop tests. ``nmf_heldout.cl``: the error of held-out samples, each gene predicted from the others.
    ``nmf.cl``: what the others include.
Metacells
    ``metacells_counts.cl``: each cell's scores and each metacell's sums. ``metacells_planes.cl``: cells
    against the planes that cut their clusters.
Connectivity mapping
    ``connect_sort.cl``, ``connect_values.cl`` and ``connect_ranks.cl``: sorting and ranking each profile.
    ``connect_zhang.cl``: Zhang's score. ``connect_draws.cl``: sscMap's Monte Carlo null. ``connect_walk.cl``:
    WTCS, KS and XSum. ``connect_terms.cl`` and ``connect_powers.cl``: the sums for the reference null.

Their NumPy twins are the modules of ``clnet/ops/`` that each names, each plugin's ``numpy_*.py``, and
``clnet_forest/products.py``.
"""
