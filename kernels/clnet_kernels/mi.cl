// Mutual information by adaptive partitioning, counted on bit planes.
// NumPy twin: clnet/ops/numpy_mi.py. The tables and macros come from `ops.Estimator`.
//
// MI is the sum of what each cut gains, in integers, so the order of the cuts cannot change it.
#include "planes.cl"

#ifndef MAX_LEVELS
#define MAX_LEVELS 20
#endif
#ifndef SUM_SHIFT
#define SUM_SHIFT 30  // bits dropped from a 64-bit sum to give a 32-bit MI
#endif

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
    uint4 margin;  // how many samples each quarter of the range holds
    uint words;
    word last_word;  // the bits of it that are samples
} Estimator;

// ESTIMATOR among a kernel's parameters takes what `Estimator.upload` gives, and brings `samples` and
// `levels`. The kernel then starts with: const Estimator e = THE_ESTIMATOR;
#define ESTIMATOR \
    global const long *restrict entropy, global const long *restrict narrowing, \
    global const uint *restrict margins, const uint min_count, const uint cut_on_equal, \
    const uint samples, const uint levels
#define THE_ESTIMATOR \
    {entropy, narrowing, min_count, cut_on_equal, vload4(0, margins), WORDS(samples), LAST_WORD(samples)}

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

// What cutting cell (x, y) into these quarters adds to MI.
long gain_of(const Estimator e, const uint x, const uint y, const Quarters q)
{
    return e.entropy[q.a] + e.entropy[q.b] + e.entropy[q.c] + e.entropy[q.d] - e.entropy[total(q)]
        + (q.a + q.b) * e.narrowing[2 * x] + (q.c + q.d) * e.narrowing[2 * x + 1]
        + (q.a + q.c) * e.narrowing[2 * y] + (q.b + q.d) * e.narrowing[2 * y + 1];
}

// That gain, and in `open` one bit for each child that must be cut in turn.
long cut(const Estimator e, const uint x, const uint y, const Quarters child[4], uint *open)
{
    *open = is_cut(e, child[0]) | is_cut(e, child[1]) << 1 | is_cut(e, child[2]) << 2 | is_cut(e, child[3]) << 3;
    return gain_of(e, x, y, (Quarters){total(child[0]), total(child[1]), total(child[2]), total(child[3])});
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

// Puts the children of `cell` that are `open` on a stack, and returns its new height.
uint push_children(uint2 *stack, uint waiting, const uint2 cell, uint open)
{
    while (open) {
        const uint bit = 31 - clz(open);
        open ^= 1u << bit;
        stack[waiting++] = (uint2)(2 * cell.x + (bit >> 1), 2 * cell.y + (bit & 1));
    }
    return waiting;
}

int rounded_mi(const long sum)
{
    return (int)((sum + ((long)1 << (SUM_SHIFT - 1))) >> SUM_SHIFT);
}

// The MI of two genes, whose planes start at x and y in a table with this ENTRY_STEP.
int pair_mi(const Estimator e, global const word *x, global const word *y, const uint step)
{
    Quarters child[4];
    uint2 stack[3 * MAX_LEVELS];
    uint open;
    count_root(x, step, y, step, e.words, e.margin, child);
    long sum = cut(e, 1, 1, child, &open);
    uint waiting = push_children(stack, 0, (uint2)(1, 1), open);
    while (waiting) {
        const uint2 cell = stack[--waiting];
        count_cell(x, step, y, step, e.words, e.last_word, cell.x, cell.y, child);
        sum += cut(e, cell.x, cell.y, child, &open);
        waiting = push_children(stack, waiting, cell, open);
    }
    return rounded_mi(sum);
}
