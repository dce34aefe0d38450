// The MI of listed pairs of genes. ESTIMATOR takes what `estimator.upload` gives, and brings `levels`.
// GENE_START and ENTRY_STEP find a gene's planes, whose layout depends on the device.
#include "launch.cl"
#include "mi.cl"

kernel void pairs(TASKS, global const word *planes, const uint genes, ESTIMATOR,
                  global const uint2 *edges, const uint count, global int *mi)
{
    const Estimator e = THE_ESTIMATOR;
    EACH(i, TASK * 128, min(count, (TASK + 1) * 128)) {
        global const word *x = planes + GENE_START(edges[i].x, levels * e.words);
        global const word *y = planes + GENE_START(edges[i].y, levels * e.words);
        mi[i] = pair_mi(e, x, y, ENTRY_STEP(genes));
    }
}
