"""Preparing a matrix for analysis: choosing its samples, and removing depth and batches.

``selection`` chooses the samples, and ``prepare`` drives the steps of "Method" in docs/inputs.md:

1. ``recognising`` decides the values' form, and ``forms`` recovers the counts.
2. ``size_factors`` measures each sample's depth, from ``sums``.
3. ``fit`` fits each gene, and ``residuals`` turns counts into quantile residuals.
4. ``expression`` gives an algorithm those, ranked within the strata of ``clnet.ops.strata``.

``device_counts`` and ``device_expression`` take steps 2 to 4 on a device. That is done from 2^24 values,
zeros included, since the host does fewer in the time that a driver takes to compile the kernels. Both give
the same bytes, so the choice shows in no result or checkpoint.

Residuals are dense, so they never exist for the whole matrix. A count's draw is found by the seed, the gene's
name and the sample's position, and so is the same in any block and for any order of the genes.

A sample's size factor is its median ratio if 1,000 genes, or half of those detected, have a count in every
sample. A depth annotation, or the factor that log-normalised cells were scaled by, takes its place in a small
panel, and for any number of genes if their share of it differs between samples by over 5%.

Without counts there are no residuals. The network methods then add noise to each gene, and rank it wholly
within the strata, and a score of each sample is centred within them. So is one from single cells' reads
without UMIs, which are known by how few counts are 1, and fit the model badly.
"""
