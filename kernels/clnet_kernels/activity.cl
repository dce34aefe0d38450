// Weighted sums over each regulator's targets, in fixed point. NumPy twin: clnet_activity/numpy_backend.py.
//
// ranks[draw][sample][gene] are centred, and a table gives their scores: aREA's normal quantiles, or AUCell's areas.
// ULM's signatures are not RANKED, and are scores as they are. A sample's activity is summed over its 1 or 2 DRAWS.
// A line holds one gene's scores in a bundle of samples, so that an edge reads one cache line:
// - If any edge is UNDIRECTED, 8 two-tailed scores and then 8 one-tailed ones, with a sample's draws side by side.
// - Otherwise activity is linear in the two-tailed scores. The line has 16 samples', each summed over its draws.
// An item is a bundle with a gene or a regulator. One task is `span` items.
#include "launch.cl"

#define BUNDLE (UNDIRECTED ? 8 / DRAWS : 16)

// Writes the largest size among each row's ranks. One task is a row.
kernel void furthest_ranks(TASKS, global const int *restrict ranks, const uint genes, global int *restrict furthest)
{
    local int largest;
    if (get_local_id(0) == 0)
        largest = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int own = 0;
    EACH(gene, 0, genes) own = max(own, (int)abs(ranks[TASK * genes + gene]));
    atomic_max(&largest, own);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        furthest[TASK] = largest;
}

// Writes scores[bundle][gene]. A last bundle that is not full repeats its last sample.
kernel void gene_scores(TASKS, global const int *restrict ranks, global const int *restrict furthest,
                        const uint samples, const uint genes,
                        global const int *restrict table, global int16 *restrict scores, const uint span)
{
    const int middle = genes + 1;
    EACH(item, TASK * span, min((samples + BUNDLE - 1) / BUNDLE * genes, (TASK + 1) * span)) {
        const uint bundle = item / genes, gene = item - bundle * genes;
        int line[16];
#pragma unroll
        for (uint lane = 0; lane < (UNDIRECTED ? 8 : 16); lane++) {
            if (UNDIRECTED) {
                const uint sample = min(BUNDLE * bundle + (DRAWS > 1 ? lane / 2 : lane), samples - 1);
                const uint row = (lane & (DRAWS - 1)) * samples + sample;
                const int rank = ranks[row * genes + gene];
                line[lane] = table[middle + rank];
                line[8 + lane] = table[middle + 2 * (int)abs(rank) - furthest[row]];
            } else {
                const uint at = min(BUNDLE * bundle + lane, samples - 1) * genes + gene;
                line[lane] = RANKED ? table[middle + ranks[at]] : ranks[at];
                if (DRAWS > 1)
                    line[lane] += table[middle + ranks[samples * genes + at]];
            }
        }
        scores[item] = vload16(0, line);
    }
}

// The bits of the double that is nearest to sum / 2^shift, which the device need not have.
ulong as_double_bits(const long sum, const uint shift)
{
    const ulong size = abs(sum), leading = clz(size), bits = size << leading;
    const ulong nearest = (bits >> 11) + ((bits & 0x7FF) + (bits >> 11 & 1) > 0x400);
    return sum ? (as_ulong(sum) & 1UL << 63) | (((1085 - leading - shift) << 52) + nearest) : 0;
}

// Writes activity[regulator][sample] as doubles, averaged over the draws. A regulator's edges run from its start
// to the next one's, and an edge's weights are for its target's two scores. Their products are in 2^-UNIT_BITS.
kernel void enrich(TASKS, global const int16 *restrict scores, const uint samples,
                   const uint genes, const uint regulators, global const uint *restrict starts,
                   global const uint *restrict targets, global const int2 *restrict weights,
                   global ulong *restrict activity, const uint span)
{
    EACH(item, TASK * span, min((samples + BUNDLE - 1) / BUNDLE * regulators, (TASK + 1) * span)) {
        const uint bundle = item / regulators, regulator = item - bundle * regulators;
        long8 low = 0, high = 0;
        for (uint edge = starts[regulator]; edge < starts[regulator + 1]; edge++) {
            const int16 line = scores[bundle * genes + targets[edge]];
            low += convert_long8(line.lo) * (long)weights[edge].x;
            high += convert_long8(line.hi) * (long)(UNDIRECTED ? weights[edge].y : weights[edge].x);
        }
        if (UNDIRECTED) {
            // max(high, 0) with the sign of `low`. Comparing these vectors crashes PoCL 3 on AVX-512.
            const long8 size = high & ~(high >> 63), negative = low >> 63;
            low += (size ^ negative) - negative;
            if (DRAWS > 1)
                low.lo = low.even + low.odd;
        }
        long sums[16];
        vstore16((long16)(low, high), 0, sums);
#pragma unroll
        for (uint lane = 0; lane < 16; lane++) {
            if (lane < BUNDLE && BUNDLE * bundle + lane < samples)
                activity[regulator * samples + BUNDLE * bundle + lane] =
                    as_double_bits(sums[lane], UNIT_BITS + DRAWS - 1);
        }
    }
}
