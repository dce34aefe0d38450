// The MI of every regulator with every target. NumPy twin: `Estimator.of_all`.
#include "launch.cl"
#include "mi.cl"

#define MAX_RUN 16  // four open quadrants for each regulator of a run fill one ulong
#define SELF (-1)

// Writes mi[first_row + regulator][target] for one block of regulators and one of targets. With `mirror`
// the two blocks are the same genes, and each pair is counted once.
//
// A task is `run` regulators by `span` targets, and a work-item takes one target at a time. It counts the
// roots of the whole run first and queues the cells left open, then works through that queue. Pairs differ
// widely in their number of cuts; a queue shared by a run evens that out between work-items.
kernel void apmi(TASKS, global const word *restrict regulator_planes, const uint regulators,
                 global const word *restrict target_planes, const uint targets,
                 ESTIMATOR, global int *restrict mi, const uint first_row, const uint mirror,
                 const uint run, const uint span)
{
    const Estimator e = THE_ESTIMATOR;
    const uint words = e.words, spans = (targets + span - 1) / span;
    const uint x_step = ENTRY_STEP(regulators), y_step = ENTRY_STEP(targets);
    const uint first = TASK / spans * run, first_target = TASK % spans * span;
    mi += first_row * targets;

    EACH(target, first_target, min(targets, first_target + span)) {
        global const word *y = target_planes + GENE_START(target, levels * words);
        uint end = min(regulators, first + run);
        if (mirror && target < end) {
            if (target < first)
                continue;
            mi[target * targets + target] = SELF;
            end = target;
        }

        long sum[MAX_RUN];
        Quarters child[4];
        uint open;
        ulong quadrants = 0;
        for (uint i = 0; i < end - first; i++) {
            global const word *x = regulator_planes + GENE_START(first + i, levels * words);
            count_root(x, x_step, y, y_step, words, e.margin, child);
            sum[i] = cut(e, 1, 1, child, &open);
            quadrants |= (ulong)open << 4 * i;
        }

        // Cells deeper than the quadrants belong to the current pair i, and are taken first.
        uint2 deeper[3 * MAX_LEVELS];
        uint waiting = 0, i = 0;
        while (waiting || quadrants) {
            uint2 cell;
            if (waiting) {
                cell = deeper[--waiting];
            } else {
                const uint bit = 63 - (uint)clz(quadrants);
                quadrants ^= (ulong)1 << bit;
                i = bit >> 2;
                cell = (uint2)(2 | (bit >> 1 & 1), 2 | (bit & 1));
            }
            global const word *x = regulator_planes + GENE_START(first + i, levels * words);
            count_cell(x, x_step, y, y_step, words, e.last_word, cell.x, cell.y, child);
            sum[i] += cut(e, cell.x, cell.y, child, &open);
            waiting = push_children(deeper, waiting, cell, open);
        }

        for (i = 0; i < end - first; i++) {
            const int value = rounded_mi(sum[i]);
            mi[(first + i) * targets + target] = value;
            if (mirror)
                mi[target * targets + first + i] = value;
        }
    }
}
