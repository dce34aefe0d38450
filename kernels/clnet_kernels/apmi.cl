// Mutual information by adaptive partitioning, counted on bit planes.
// NumPy twin: clnet_aracne/numpy_mi.py. The tables come from clnet_aracne/estimators.py.
//
// A side of a cell is a node of a binary heap: 1 is the whole range, and 2i and 2i + 1 are the halves of
// i. MI is the sum of what each cut gains, in integers, so the order of the cuts cannot change it.
#include "launch.cl"
#include "planes.cl"

#ifndef MAX_LEVELS
#define MAX_LEVELS 20
#endif
#ifndef SUM_SHIFT
#define SUM_SHIFT 30  // bits dropped from a 64-bit sum to give a 32-bit MI
#endif
#define MAX_RUN 16    // four open quadrants for each regulator of a run fill one ulong
#define SELF (-1)

#ifndef FEW_SAMPLES
#define FEW_SAMPLES 0
#endif
#if FEW_SAMPLES
typedef uint square;  // holds 600 k^2 for up to 2,600 samples
#else
typedef ulong square;
#endif

typedef struct {
    global const long *entropy;  // by count k: k ln k / n
    global const long *narrowing;  // by node: ln(parent's width / own width) / n
    uint min_count;
    uint cut_on_equal;
} Estimator;

// The quarters of a cell are ordered (low x, low y), (low x, high y), (high x, low y), (high x, high y).
typedef struct {
    uint a, b, c, d;
} Quarters;

uint total(const Quarters q)
{
    return q.a + q.b + q.c + q.d;
}

// Whether chi-square exceeds 7.815: 200 (4 sum(q^2) - k^2) > 1563 k.
uint is_cut(const Estimator e, const Quarters q)
{
    const square k = total(q);
    const square squares = (square)q.a * q.a + (square)q.b * q.b + (square)q.c * q.c + (square)q.d * q.d;
    return (k >= e.min_count) & (200 * (4 * squares - k * k) + e.cut_on_equal > 1563 * k);
}

// What cutting cell (x, y) adds to MI, and in `open` one bit for each child that must be cut in turn.
long cut(const Estimator e, const uint x, const uint y, const Quarters child[4], uint *open)
{
    const Quarters q = {total(child[0]), total(child[1]), total(child[2]), total(child[3])};
    *open = is_cut(e, child[0]) | is_cut(e, child[1]) << 1 | is_cut(e, child[2]) << 2 | is_cut(e, child[3]) << 3;
    return e.entropy[q.a] + e.entropy[q.b] + e.entropy[q.c] + e.entropy[q.d] - e.entropy[total(q)]
        + (q.a + q.b) * e.narrowing[2 * x] + (q.c + q.d) * e.narrowing[2 * x + 1]
        + (q.a + q.c) * e.narrowing[2 * y] + (q.b + q.d) * e.narrowing[2 * y + 1];
}

// The root's 4 x 4 table. Its margins are the same for every pair, so nine counts settle it.
void count_root(global const word *x, const uint x_step, global const word *y, const uint y_step,
                const uint words, const uint4 margin, Quarters child[4])
{
    uint n11 = 0, n12 = 0, n13 = 0, n21 = 0, n22 = 0, n23 = 0, n31 = 0, n32 = 0, n33 = 0;
    for (uint w = 0; w < words; w++) {
        const word xa = x[w * x_step], xb = x[(words + w) * x_step];
        const word ya = y[w * y_step], yb = y[(words + w) * y_step];
        const word x1 = ~xa & xb, x2 = xa & ~xb, x3 = xa & xb;
        const word y1 = ~ya & yb, y2 = ya & ~yb, y3 = ya & yb;
        n11 += popcount(x1 & y1), n12 += popcount(x1 & y2), n13 += popcount(x1 & y3);
        n21 += popcount(x2 & y1), n22 += popcount(x2 & y2), n23 += popcount(x2 & y3);
        n31 += popcount(x3 & y1), n32 += popcount(x3 & y2), n33 += popcount(x3 & y3);
    }
    const uint n10 = margin.s1 - n11 - n12 - n13, n01 = margin.s1 - n11 - n21 - n31;
    const uint n20 = margin.s2 - n21 - n22 - n23, n02 = margin.s2 - n12 - n22 - n32;
    const uint n30 = margin.s3 - n31 - n32 - n33, n03 = margin.s3 - n13 - n23 - n33;
    child[0] = (Quarters){margin.s0 - n01 - n02 - n03, n01, n10, n11};
    child[1] = (Quarters){n02, n03, n12, n13};
    child[2] = (Quarters){n20, n21, n30, n31};
    child[3] = (Quarters){n22, n23, n32, n33};
}

void add_quarters(Quarters *q, const word members, const word x, const word y)
{
    q->a += popcount(members & ~x & ~y), q->b += popcount(members & ~x & y);
    q->c += popcount(members & x & ~y), q->d += popcount(members & x & y);
}

// All ones if `node` takes the lower half `above` levels before its last, so that plane ^ this selects it.
word lower(const uint node, const uint above)
{
    return (word)(node >> above & 1) - 1;
}

// The 4 x 4 table inside any cell below the root: one pass tests all four of its children.
void count_cell(global const word *x, const uint x_step, global const word *y, const uint y_step,
                const uint words, const word last_word, const uint x_node, const uint y_node,
                Quarters child[4])
{
    const uint depth = 31 - clz(x_node), x_plane = words * x_step, y_plane = words * y_step;
    const word x_flip = lower(x_node, depth - 1), y_flip = lower(y_node, depth - 1);
    child[0] = child[1] = child[2] = child[3] = (Quarters){0, 0, 0, 0};
    for (uint w = 0; w < words; w++, x += x_step, y += y_step) {
        word members = (x[0] ^ x_flip) & (y[0] ^ y_flip) & (w + 1 == words ? last_word : ~(word)0);
        for (uint level = 1; level < depth; level++)
            members &= (x[level * x_plane] ^ lower(x_node, depth - 1 - level))
                & (y[level * y_plane] ^ lower(y_node, depth - 1 - level));
        const word xa = x[depth * x_plane], xb = x[(depth + 1) * x_plane];
        const word ya = y[depth * y_plane], yb = y[(depth + 1) * y_plane];
        add_quarters(&child[0], members & ~xa & ~ya, xb, yb);
        add_quarters(&child[1], members & ~xa & ya, xb, yb);
        add_quarters(&child[2], members & xa & ~ya, xb, yb);
        add_quarters(&child[3], members & xa & ya, xb, yb);
    }
}

// Writes mi[first_row + regulator][target] for one block of regulators and one of targets. With `mirror`
// the two blocks are the same genes, and each pair is counted once.
//
// A task is `run` regulators by `span` targets, and a work-item takes one target at a time. It counts the
// roots of the whole run first and queues the cells left open, then works through that queue. Pairs differ
// widely in their number of cuts; a queue shared by a run evens that out between work-items.
kernel void apmi(TASKS, global const word *restrict regulator_planes, const uint regulators,
                 global const word *restrict target_planes, const uint targets,
                 global const long *restrict entropy, global const long *restrict narrowing,
                 global const uint *restrict margins, const uint min_count, const uint cut_on_equal,
                 const uint samples, const uint levels, global int *restrict mi, const uint first_row,
                 const uint mirror, const uint run, const uint span)
{
    const Estimator e = {entropy, narrowing, min_count, cut_on_equal};
    const uint4 margin = vload4(0, margins);
    const uint words = WORDS(samples), spans = (targets + span - 1) / span;
    const word last_word = ~(word)0 >> (words * WORD_BITS - samples);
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
            count_root(x, x_step, y, y_step, words, margin, child);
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
            count_cell(x, x_step, y, y_step, words, last_word, cell.x, cell.y, child);
            sum[i] += cut(e, cell.x, cell.y, child, &open);
            while (open) {
                const uint bit = 31 - clz(open);
                open ^= 1u << bit;
                deeper[waiting++] = (uint2)(2 * cell.x + (bit >> 1), 2 * cell.y + (bit & 1));
            }
        }

        for (i = 0; i < end - first; i++) {
            const int value = (int)((sum[i] + ((long)1 << (SUM_SHIFT - 1))) >> SUM_SHIFT);
            mi[(first + i) * targets + target] = value;
            if (mirror)
                mi[target * targets + first + i] = value;
        }
    }
}
