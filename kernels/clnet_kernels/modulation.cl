// The MI of edges within subsets of the samples, and the edges whose MI differs between two subsets.
// NumPy twin: clnet_cmi/numpy_backend.py. One task is `span` values.
#include "launch.cl"
#include "mi.cl"

// Writes mi[subset][edge], from the planes of subsets.cl. `ends` is [2][edge].
kernel void subset_mi(TASKS, global const word *restrict planes, const uint genes, const uint subsets,
                      global const uint *restrict ends, const uint edges, ESTIMATOR, global int *restrict mi,
                      const uint span)
{
    const Estimator e = THE_ESTIMATOR;
    EACH(i, TASK * span, min(subsets * edges, (TASK + 1) * span)) {
        const uint subset = i / edges, edge = i - subset * edges;
        global const word *x = planes + GENE_START(subset * genes + ends[edge], levels * e.words);
        global const word *y = planes + GENE_START(subset * genes + ends[edges + edge], levels * e.words);
        mi[i] = pair_mi(e, x, y, ENTRY_STEP(subsets * genes));
    }
}

// The square root, rounded down. A device's own is off by less than 1.
int whole_root(const int mi)
{
    const int square = max(mi, 0), root = (int)sqrt((float)square);
    return root - (root * root > square) + ((root + 1) * (root + 1) <= square);
}

// Split s is the subsets 2s (low) and 2s + 1 (high). Appends (split, edge, low MI, high MI) to `found`, in
// any order, wherever the contrast reaches the edge's floor.
kernel void sift_contrasts(TASKS, global const int *restrict mi, const uint splits, const uint edges,
                           global const int *restrict floors, global uint *count, global int4 *restrict found,
                           const uint span)
{
    EACH(i, TASK * span, min(splits * edges, (TASK + 1) * span)) {
        const uint split = i / edges, edge = i - split * edges;
        const int low = mi[2 * split * edges + edge], high = mi[(2 * split + 1) * edges + edge];
        const int gap = whole_root(high) - whole_root(low);
        if (gap * gap >= floors[edge])
            found[atomic_inc(count)] = (int4)(split, edge, low, high);
    }
}
