// Zhang's score from signed ranks: sums over sets, connection strengths, and what the null needs of a set.

#include "launch.cl"
#include "little_endian.cl"

// The host defines STRIP, the genes of a task of add_to_sets.

#define BINS 256
#define POWERS 4

// A task is a strip of genes. It adds each profile's ranks to those of its set.
kernel void add_to_sets(TASKS, global const int *ranks, global const uint *set_of, uint profiles,
                        global int *sums, uint genes) {
    const uint end = min((TASK + 1) * STRIP, genes);
    for (uint profile = 0; profile < profiles; profile++) {
        global int *const sum = sums + set_of[profile] * genes;
        EACH(gene, TASK * STRIP, end) sum[gene] += ranks[profile * genes + gene];
    }
}

// A task is a row of ranks. Query q is the entries from starts[q], each a gene and its signed weight.
kernel void strengths(TASKS, global const int *ranks, uint rows, uint genes, global const uint *starts,
                      global const int2 *entries, uint queries, global long *by_query) {
    ranks += TASK * genes;
    EACH(query, 0, queries) {
        long strength = 0;
        for (uint i = starts[query]; i < starts[query + 1]; i++)
            strength += (long)entries[i].y * ranks[entries[i].x];
        by_query[query * rows + TASK] = strength;
    }
}

typedef union {
    ulong whole;
    uint halves[2];
} Wide;

// OpenCL 1.2 has no 64-bit atomics. The carries come to the same in any order.
void add_wide(global Wide *total, uint amount) {
    if (get_local_size(0) == 1)
        total->whole += amount;
    else if (atomic_add(&total->halves[0], amount) > UINT_MAX - amount)
        atomic_inc(&total->halves[1]);
}

// A task is a set. Its sizes are scaled to just fill 40 bits, of which the top 8 are a bin and the rest a
// fraction of it. Each bin gets its count, and the sums of its fractions' first three powers. `largest` gets
// the largest size, and how many genes have it.
kernel void size_moments(TASKS, global const int *sums, uint genes, global uint2 *largest,
                         global ulong *moments) {
    local uint top, at_top;
    global Wide *const bins = (global Wide *)moments + TASK * BINS * POWERS;
    sums += TASK * genes;
    if (!get_local_id(0)) top = at_top = 0;
    EACH(i, 0, BINS * POWERS) bins[i].whole = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    uint own = 0;
    EACH(gene, 0, genes) own = max(own, abs(sums[gene]));
    atomic_max(&top, own);
    barrier(CLK_LOCAL_MEM_FENCE);

    const ulong scale = (((ulong)BINS << 32) - 1) / max(top, 1u);
    EACH(gene, 0, genes) {
        const ulong scaled = abs(sums[gene]) * scale, fraction = (uint)scaled;
        const ulong square = fraction * fraction >> 32;
        if (abs(sums[gene]) == top) atomic_inc(&at_top);
        global Wide *const bin = bins + (scaled >> 32) * POWERS;
        add_wide(bin, 1);
        add_wide(bin + 1, fraction);
        add_wide(bin + 2, square);
        add_wide(bin + 3, square * fraction >> 32);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!get_local_id(0)) largest[TASK] = (uint2)(top, at_top);
}
