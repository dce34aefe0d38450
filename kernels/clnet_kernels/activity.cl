// Regulator activity by aREA, in fixed point. NumPy twin: clnet_activity/numpy_backend.py.
// Samples go in bundles of 8, and an item is a bundle with a gene or a regulator. One task is `span` items.
#include "launch.cl"

// Turns ranks[sample][gene], which are centred, into scores[bundle][gene]: 8 two-tailed scores, then 8
// one-tailed ones. A last bundle that is not full repeats its last sample.
kernel void normal_scores(TASKS, global const int *restrict ranks, global const int *restrict furthest,
                          const uint samples, const uint genes, global const int *restrict quantiles,
                          global int *restrict scores, const uint span)
{
    const int middle = genes + 1;
    EACH(item, TASK * span, min((samples + 7) / 8 * genes, (TASK + 1) * span)) {
        const uint bundle = item / genes, gene = item - bundle * genes;
        for (uint lane = 0; lane < 8; lane++) {
            const uint sample = min(8 * bundle + lane, samples - 1);
            const int rank = ranks[sample * genes + gene];
            scores[16 * item + lane] = quantiles[middle + rank];
            scores[16 * item + 8 + lane] = quantiles[middle + 2 * (int)abs(rank) - furthest[sample]];
        }
    }
}

// Writes activity[bundle][regulator]. A regulator's edges run from its start to the next one's, and
// an edge's weights are for its target's two scores.
kernel void enrich(TASKS, global const int16 *restrict scores, const uint bundles, const uint genes,
                   const uint regulators, global const uint *restrict starts,
                   global const uint *restrict targets, global const int2 *restrict weights,
                   global long8 *restrict activity, const uint span)
{
    EACH(item, TASK * span, min(bundles * regulators, (TASK + 1) * span)) {
        const uint bundle = item / regulators, regulator = item - bundle * regulators;
        long8 directed = 0, undirected = 0;
        for (uint edge = starts[regulator]; edge < starts[regulator + 1]; edge++) {
            const int16 score = scores[bundle * genes + targets[edge]];
            directed += convert_long8(score.lo) * (long)weights[edge].x;
            undirected += convert_long8(score.hi) * (long)weights[edge].y;
        }
        // max(undirected, 0) with the sign of `directed`. Comparing these vectors crashes PoCL 3 on AVX-512.
        const long8 size = undirected & ~(undirected >> 63), negative = directed >> 63;
        activity[item] = directed + ((size ^ negative) - negative);
    }
}
