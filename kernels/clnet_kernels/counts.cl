// Sums over a sparse matrix of counts, and dense blocks of it. NumPy twin: clnet/ops/preparation/sums.py.
// A tile is some of its samples. A sample's entries run from its start to the next one's.
#include "launch.cl"

#define TILE global const uint *restrict starts, global const uint *restrict genes, \
             global const float *restrict counts

// Writes each sample's sum of its counts, each times its gene's weight. One task is `span` samples.
kernel void sum_by_sample(TASKS, TILE, const uint samples, global const uint *restrict weights,
                          global ulong *restrict sums, const uint span)
{
    EACH(sample, TASK * span, min(samples, (TASK + 1) * span)) {
        ulong sum = 0;
        for (uint entry = starts[sample]; entry < starts[sample + 1]; entry++)
            sum += (ulong)(uint)counts[entry] * weights[genes[entry]];
        sums[sample] = sum;
    }
}

// Adds the `listed` samples to sums[task][gene]: (counts above 0, counts, counts times their samples' weights,
// squares). Each of the `tasks` has sums of its own, and a sample has a gene once, so no atomics are needed.
// There must be a sample for every task.
kernel void sum_by_gene(TASKS, TILE, global const uint2 *restrict listed, const uint samples, const uint tasks,
                        const uint all_genes, global ulong4 *sums)
{
    uint next = TASK;
    do {  // PoCL miscompiles barriers in a loop that may be skipped
        const uint sample = listed[next].x, weight = listed[next].y;
        EACH(entry, starts[sample], starts[sample + 1]) {
            const ulong count = (uint)counts[entry];
            sums[TASK * all_genes + genes[entry]] += (ulong4)(count > 0, count, count * weight, count * count);
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
        next += tasks;
    } while (next < samples);
}

// Adds up the rows of `parts`. One task is `span` columns.
kernel void add_rows(TASKS, global const ulong *restrict parts, const uint rows, const uint columns,
                     global ulong *restrict sums, const uint span)
{
    EACH(column, TASK * span, min(columns, (TASK + 1) * span)) {
        ulong sum = 0;
        for (uint row = 0; row < rows; row++)
            sum += parts[row * columns + column];
        sums[column] = sum;
    }
}

// Makes dense the tile's samples from `first` to `stop`, for the `width` genes whose place is not negative.
// A count goes to dense[offset + place * gene_step + (sample - first) * sample_step], where one of the two
// steps is 1. One task is `span` samples, at most SIDE_BY_SIDE.
kernel void scatter_counts(TASKS, TILE, const uint first, const uint stop, global const int *restrict places,
                           const uint width, global float *dense, const uint offset,
                           const uint gene_step, const uint sample_step, const uint span)
{
    const uint begin = first + TASK * span, samples = min(span, stop - begin);
    dense += offset + TASK * span * sample_step;
    if (gene_step == 1) {
        EACH(i, 0, samples * width) dense[i] = 0;
    } else {
        EACH(i, 0, SIDE_BY_SIDE * width) {
            if (i % SIDE_BY_SIDE < samples)
                dense[i / SIDE_BY_SIDE * gene_step + i % SIDE_BY_SIDE] = 0;
        }
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (uint sample = 0; sample < samples; sample++) {
        EACH(entry, starts[begin + sample], starts[begin + sample + 1]) {
            const int place = places[genes[entry]];
            if (place >= 0)
                dense[place * gene_step + sample * sample_step] = counts[entry];
        }
    }
}
