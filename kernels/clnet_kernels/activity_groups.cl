// Each gene's sum over the samples of a group, for many groups. NumPy twin: clnet_activity/numpy_backend.py.
//
// Genes and groups come in bundles of 8. values[bundle][sample] has 8 genes' values, and members[bundle][sample]
// has -1 for each of 8 groups that the sample is in, and 0 for the others. An item is a bundle of each, and keeps
// its 64 sums in registers. Neighbouring items read the same values. One task is `span` items.
#include "launch.cl"

#define EIGHT(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7)

// Writes as many of a bundle's sums as there are genes left in the row.
void store(const int8 sums, global int *row, const uint left)
{
    if (left >= 8) {
        vstore8(sums, 0, row);
        return;
    }
    int lanes[8];
    vstore8(sums, 0, lanes);
    for (uint lane = 0; lane < left; lane++)
        row[lane] = lanes[lane];
}

// Writes sums[group][gene].
kernel void group_sums(TASKS, global const int8 *restrict values, global const int8 *restrict members,
                       const uint samples, const uint genes, const uint groups, global int *restrict sums,
                       const uint span)
{
    const uint bundles = (groups + 7) / 8;
    EACH(item, TASK * span, min((genes + 7) / 8 * bundles, (TASK + 1) * span)) {
        const uint of_genes = item / bundles, of_groups = item - of_genes * bundles;
#define START(n) int8 sum##n = 0;
        EIGHT(START)
        for (uint sample = 0; sample < samples; sample++) {
            const int8 value = values[of_genes * samples + sample], member = members[of_groups * samples + sample];
#define ADD(n) sum##n += value & member.s##n;
            EIGHT(ADD)
        }
#define STORE(n) \
    if (8 * of_groups + n < groups) \
        store(sum##n, sums + (8 * of_groups + n) * genes + 8 * of_genes, genes - 8 * of_genes);
        EIGHT(STORE)
    }
}
