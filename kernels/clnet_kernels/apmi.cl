// The MI of every regulator with every target. NumPy twin: `Estimator.of_all`.
//
// Most pairs are settled by their root's table, and the rest differ widely in their number of cuts. So a
// task counts all its roots first, and its work-items then share the open cells, one depth after another.
//
// Besides the macros of `Estimator`, the host defines:
//   ABREAST   1, 2, 4, 8 or 16 regulators, whose roots with one target are counted as one vector
//   IN_BYTES  1 to count such a vector's bits by shifts and sums, for a processor with no popcount of vectors
//   ROWS      the regulators of a task, a multiple of ABREAST
//   COLUMNS   its targets. A task has at most 4,096 pairs.
#include "counters.cl"
#include "launch.cl"
#include "mi.cl"

#define SELF (-1)
#define PAIRS (ROWS * COLUMNS)
#define QUEUE (2 * PAIRS)
#define NODE_BITS 10  // a queued cell is its pair and its two nodes, in 32 bits

// Roots are counted in pieces of 32 samples whatever the width of a word, and two pieces at a step.
#define PIECES(samples) (((samples) + 31) / 32)
#define STEPS(samples) ((PIECES(samples) + 1) / 2)

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#if ABREAST == 1
typedef uint lanes;
#else
typedef JOIN(uint, ABREAST) lanes;
#endif
typedef union {
    lanes all;
    uint each[ABREAST];
} Lanes;
#define EACH_LANE(i) _Pragma("unroll") for (uint i = 0; i < ABREAST; i++)
#define EACH_OF_9(i) _Pragma("unroll") for (uint i = 0; i < 9; i++)
#define EACH_UPPER_QUARTER(q) _Pragma("unroll") for (uint q = 0; q < 3; q++)

// Which of a piece's samples lie in quarters 1, 2 and 3 of a gene's range. Past the last piece, none do.
void split(global const word *gene, const uint step, const uint samples, const uint piece, uint quarters[3])
{
    const uint within = min(piece, PIECES(samples) - 1), w = within / (WORD_BITS / 32);
    const uint shift = within % (WORD_BITS / 32) * 32, present = piece == within ? ~0u : 0;
    const uint a = (uint)(gene[w * step] >> shift), b = (uint)(gene[(WORDS(samples) + w) * step] >> shift);
    quarters[0] = ~a & b & present, quarters[1] = a & ~b & present, quarters[2] = a & b & present;
}

// Writes quarters[group][piece][quarter][ABREAST]. The last group repeats its last gene. A task is a group.
kernel void list_quarters(TASKS, global const word *restrict planes, const uint genes, const uint samples,
                          const uint levels, global uint *restrict quarters)
{
    const uint pieces = 2 * STEPS(samples);
    EACH(i, 0, pieces * ABREAST) {
        const uint gene = min(TASK * ABREAST + i % ABREAST, genes - 1), piece = i / ABREAST;
        uint own[3];
        split(planes + GENE_START(gene, levels * WORDS(samples)), ENTRY_STEP(genes), samples, piece, own);
        EACH_UPPER_QUARTER(q) quarters[((TASK * pieces + piece) * 3 + q) * ABREAST + i % ABREAST] = own[q];
    }
}

// A tally of set bits, which must be emptied after STEPS_HELD additions. Its built-in popcounts are lane by
// lane, since a PoCL that does not know the processor can crash on a built-in for wide vectors.
#if IN_BYTES
#define STEPS_HELD 15  // so that a byte holds twice its count, and one count more
__attribute__((always_inline)) lanes tally_of(lanes bits)
{
    bits -= bits >> 1 & 0x55555555u;
    bits = (bits & 0x33333333u) + (bits >> 2 & 0x33333333u);
    return (bits + (bits >> 4)) & 0x0f0f0f0fu;
}

__attribute__((always_inline)) lanes count_in(lanes tally)
{
    tally = (tally & 0x00ff00ffu) + (tally >> 8 & 0x00ff00ffu);
    return (tally + (tally >> 16)) & 0xffffu;
}
#else
#define STEPS_HELD (1 << 20)
__attribute__((always_inline)) lanes tally_of(const lanes bits)
{
    Lanes found = {bits};
    EACH_LANE(lane) found.each[lane] = popcount(found.each[lane]);
    return found.all;
}
#define count_in(tally) (tally)
#endif

// The nine counts that settle the roots of a group of regulators with one target. See `tally` in mi.cl.
__attribute__((always_inline)) void count_roots(global const lanes *x, global const word *y, const uint y_step,
                                                const uint samples, Lanes counts[9])
{
    EACH_OF_9(i) counts[i].all = 0;
    uint step = 0;
    do {
        lanes odd[9], twos[9];
        EACH_OF_9(i) odd[i] = twos[i] = 0;
#pragma unroll 1
        for (const uint stop = min(step + STEPS_HELD, STEPS(samples)); step < stop; step++, x += 6) {
            uint first[3], second[3];
            split(y, y_step, samples, 2 * step, first);
            split(y, y_step, samples, 2 * step + 1, second);
            EACH_OF_9(i) {
                const lanes before = odd[i], between = before ^ (x[i / 3] & first[i % 3]);
                odd[i] = between ^ (x[3 + i / 3] & second[i % 3]);
                twos[i] += tally_of((before & ~between) | (between & ~odd[i]));
            }
        }
        EACH_OF_9(i) counts[i].all += count_in(2 * twos[i] + tally_of(odd[i]));
    } while (IN_BYTES && step < STEPS(samples));
}

__attribute__((always_inline)) Lanes open_in_roots(const Estimator e, const Lanes counts[9])
{
    Lanes open;
#if FEW_SAMPLES && ABREAST > 1
    const lanes n[9] = {counts[0].all, counts[1].all, counts[2].all, counts[3].all, counts[4].all,
                        counts[5].all, counts[6].all, counts[7].all, counts[8].all};
    open.all = JOIN(as_uint, ABREAST)(OPEN_IN_ROOT(e, n));
#else
    EACH_LANE(i) {
        const square n[9] = {counts[0].each[i], counts[1].each[i], counts[2].each[i],
                             counts[3].each[i], counts[4].each[i], counts[5].each[i],
                             counts[6].each[i], counts[7].each[i], counts[8].each[i]};
        open.each[i] = OPEN_IN_ROOT(e, n);
    }
#endif
    return open;
}

// OpenCL 1.2 has no atomics of 64 bits. A sum is two counters, and the first carries into the second.
void add_gain(local uint *sum, const long gain)
{
    const uint low = (uint)gain;
    add(sum + PAIRS, (uint)(gain >> 32) + (add(sum, low) > ~low));
}

uint queued(const uint pair, const uint2 cell)
{
    return (pair << NODE_BITS | cell.x) << NODE_BITS | cell.y;
}

// Writes mi[first_row + regulator][target] for one block of regulators and one of targets. With `mirror`
// the two blocks are the same genes, and each pair is counted once.
kernel void apmi(TASKS, global const word *restrict regulator_planes, const uint regulators,
                 global const lanes *restrict quarters, global const word *restrict target_planes,
                 const uint targets, ESTIMATOR, global int *restrict mi, const uint first_row, const uint mirror)
{
    local uint sums[2 * PAIRS], queue[QUEUE], length;
    const Estimator e = THE_ESTIMATOR;
    const uint x_step = ENTRY_STEP(regulators), y_step = ENTRY_STEP(targets), size = levels * e.words;
    const uint across = (targets + COLUMNS - 1) / COLUMNS;
    const uint top = TASK / across * ROWS, left = TASK % across * COLUMNS;
    const uint pairs = mirror && left + COLUMNS <= top ? 0 : PAIRS;
    if (get_local_id(0) == 0)
        length = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    // A task's pairs are numbered [group][column][lane].
#define ROW_OF(pair) (top + (pair) / (COLUMNS * ABREAST) * ABREAST + (pair) % ABREAST)
#define COLUMN_OF(pair) (left + (pair) / ABREAST % COLUMNS)
    EACH(group, 0, pairs / ABREAST) {
        const uint first = group * ABREAST, row = ROW_OF(first), column = COLUMN_OF(first);
        if (row >= regulators || column >= targets)
            continue;
        Lanes n[9];
        count_roots(quarters + row / ABREAST * 6 * STEPS(samples), target_planes + GENE_START(column, size),
                    y_step, samples, n);
        const uint end = min(regulators, mirror ? column : regulators);
        const Lanes both = {n[4].all + n[5].all + n[7].all + n[8].all}, children = open_in_roots(e, n);
        ulong open = 0;
        EACH_LANE(i) {
            const long gain = gain_of_root(e, both.each[i]);
            sums[first + i] = (uint)gain, sums[PAIRS + first + i] = (uint)(gain >> 32);
            open |= (ulong)(row + i < end ? children.each[i] >> 1 : 0) << 4 * i;
        }
        for (uint slot = open ? add(&length, (uint)popcount(open)) : 0; open && slot < QUEUE; slot++) {
            const uint bit = 63 - (uint)clz(open);
            open ^= (ulong)1 << bit;
            queue[slot] = queued(first + bit / 4, (uint2)(2 | (bit >> 1 & 1), 2 | (bit & 1)));
        }
        for (uint pair = first; open; pair++, open >>= 4) {
            add_gain(sums + pair, descend(e, regulator_planes + GENE_START(ROW_OF(pair), size), x_step,
                                          target_planes + GENE_START(column, size), y_step, 1, open & 15));
        }
    }

    // A cell that finds no room in the queue is taken to its leaves by the work-item that found it.
    uint begin, end = 0;
    do {  // PoCL miscompiles barriers in a loop that may be skipped
        barrier(CLK_LOCAL_MEM_FENCE);
        begin = end, end = min(length, (uint)QUEUE);
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, begin, end) {
            const uint pair = queue[i] >> 2 * NODE_BITS;
            const uint2 cell = (uint2)(queue[i] >> NODE_BITS, queue[i]) & ((1 << NODE_BITS) - 1);
            global const word *x = regulator_planes + GENE_START(ROW_OF(pair), size);
            global const word *y = target_planes + GENE_START(COLUMN_OF(pair), size);
            Quarters child[4];
            uint open;
            count_cell(e, x, x_step, y, y_step, cell, child);
            long gain = cut(e, cell.x, cell.y, child, &open);
            uint slot = cell.x >> (NODE_BITS - 1) || !open ? QUEUE : add(&length, popcount(open));
            for (; open && slot < QUEUE; slot++)
                queue[slot] = queued(pair, take_child(cell, &open));
            if (open)
                gain += descend(e, x, x_step, y, y_step, cell, open);
            add_gain(sums + pair, gain);
        }
    } while (begin < end);

    mi += first_row * targets;
    EACH(i, 0, pairs) {
        const uint row = top + i / COLUMNS, column = left + i % COLUMNS;
        const uint pair = (i / COLUMNS / ABREAST * COLUMNS + i % COLUMNS) * ABREAST + i / COLUMNS % ABREAST;
        if (row >= regulators || column >= targets || (mirror && column < row))
            continue;
        const int value = rounded_mi(as_long(upsample(sums[PAIRS + pair], sums[pair])));
        mi[row * targets + column] = mirror && column == row ? SELF : value;
        if (mirror && column > row)
            mi[column * targets + row] = value;
    }
}
