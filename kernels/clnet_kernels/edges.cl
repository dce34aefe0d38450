// Passes over a tile of MI values: count them, mirror them, threshold them, add up the edges that are kept.
// NumPy twin: clnet_aracne/numpy_backend.py. Edges are held as marks, [regulator][MARKS(columns)].
#include "counters.cl"
#include "launch.cl"
#include "marks.cl"

// counts[b] += the values in [low + (b << shift), low + (b + 1 << shift)); counts[BINS] += those
// above. One task is `span` marks.
kernel void histogram(TASKS, global const int *restrict mi, const uint size, const int low, const uint shift,
                      global uint *counts, const uint span)
{
    local uint bins[BINS + 1];
    EACH(b, 0, BINS + 1) bins[b] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    const int high = (int)min(low + ((long)BINS << shift), (long)INT_MAX);
    uint above = 0;
    EACH(mark, TASK * span, min(MARKS(size), (TASK + 1) * span)) {
        const uint beyond = reaching(mi, size, mark, high);
        above += popcount(beyond);
        EACH_MARKED(i, bit, mark, reaching(mi, size, mark, low) & ~beyond)
            add(&bins[(uint)(mi[i] - low) >> shift], 1);
    }
    add(&bins[BINS], above);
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

// One task is one regulator, here and below.
kernel void select_edges(TASKS, global const int *restrict mi, const uint columns, const int threshold,
                         global uint *restrict passing, global uint *restrict kept)
{
    EACH(mark, 0, MARKS(columns)) {
        const uint at = TASK * MARKS(columns) + mark;
        passing[at] = kept[at] = reaching(mi + TASK * columns, columns, mark, threshold);
    }
}

kernel void add_votes(TASKS, global const uint *restrict kept, const uint columns, global ushort *restrict votes)
{
    EACH(mark, 0, MARKS(columns)) {
        EACH_MARKED(column, bit, mark, kept[TASK * MARKS(columns) + mark]) votes[TASK * columns + column]++;
    }
}
