// Passes over a tile of MI values: count them, mirror them, threshold them, add up the edges that are kept.
// NumPy twin: clnet_aracne/numpy_backend.py. One task is `span` values.
#include "launch.cl"

#ifndef BINS
#define BINS 4096
#endif

// counts[b] += the values in [low + (b << shift), low + (b + 1 << shift)); counts[BINS] += those above.
kernel void histogram(TASKS, global const int *restrict mi, const uint size, const int low, const uint shift,
                      global uint *counts, const uint span)
{
    local uint bins[BINS + 1];
    EACH(b, 0, BINS + 1) bins[b] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint above = 0;
    EACH(i, TASK * span, min(size, (TASK + 1) * span)) {
        const uint b = (uint)(mi[i] - low) >> shift;
        above += (mi[i] >= low) & (b >= BINS);
        if ((mi[i] >= low) & (b < BINS))
            atomic_inc(&bins[b]);
    }
    atomic_add(&bins[BINS], above);
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(b, 0, BINS + 1) {
        if (bins[b])
            atomic_add(&counts[b], bins[b]);
    }
}

// Two tiles of regulators hold the same pairs: to[to_row + i][j] = from[from_row + j][i]. A task is one i.
kernel void mirror_pairs(TASKS, global const int *restrict from, const uint from_row, const uint from_width,
                         global int *restrict to, const uint to_row, const uint to_width)
{
    EACH(j, 0, to_width) to[(to_row + TASK) * to_width + j] = from[(from_row + j) * from_width + TASK];
}

kernel void select_edges(TASKS, global const int *restrict mi, const uint size, const int threshold,
                         global uchar *restrict kept, const uint span)
{
    EACH(i, TASK * span, min(size, (TASK + 1) * span)) kept[i] = mi[i] >= threshold;
}

kernel void add_votes(TASKS, global const uchar *restrict kept, const uint size, global ushort *restrict votes,
                      const uint span)
{
    EACH(i, TASK * span, min(size, (TASK + 1) * span)) votes[i] += kept[i];
}
