// Mutual information by adaptive partitioning, counted on bit planes.
// NumPy twin: clnet/ops/numpy_mi.py. The tables and macros come from `ops.Estimator`.
//
// MI is the sum of what each cut gains, in integers, so the order of the cuts cannot change it.
#include "planes.cl"

#ifndef SUM_SHIFT  // bits dropped from a 64-bit sum to give a 32-bit MI
#error "Build this with the macros of ops.Estimator."
#endif

#ifndef CARRY_SAVE
#define CARRY_SAVE 0
#endif

#if FEW_SAMPLES
typedef uint square;  // holds 600 k^2 for up to 2,600 samples
#else
typedef ulong square;
#endif

// For a loop of few turns, which a compiler's vectors and copies only slow down.
#if defined(__clang__) && !GENE_MINOR
#define PLAIN_LOOP _Pragma("clang loop unroll(disable) vectorize(disable)")
#else
#define PLAIN_LOOP _Pragma("unroll 1")
#endif

typedef struct {
    global const long *entropy;  // by count k: k ln k / n
    global const long *narrowing;  // by node: ln(parent's width / own width) / n
    uint min_count;
    uint cut_on_equal;
    uint4 margin;  // how many samples each quarter of the range holds
    uint samples, words;
} Estimator;

// ESTIMATOR among a kernel's parameters takes what `Estimator.upload` gives, and brings `samples` and
// `levels`. The kernel then starts with: const Estimator e = THE_ESTIMATOR;
#define ESTIMATOR \
    global const long *restrict entropy, global const long *restrict narrowing, \
    global const uint *restrict margins, const uint min_count, const uint cut_on_equal, \
    const uint samples, const uint levels
#define THE_ESTIMATOR \
    {entropy, narrowing, min_count, cut_on_equal, vload4(0, margins), samples, WORDS(samples)}

// The quarters of a cell are ordered (low x, low y), (low x, high y), (high x, low y), (high x, high y).
typedef struct {
    uint a, b, c, d;
} Quarters;

uint total(const Quarters q)
{
    return q.a + q.b + q.c + q.d;
}

// The `bit` if chi-square exceeds 7.815: 200 (4 sum(q^2) - k^2) > 1563 k. This and the next serve vectors too.
#define IF_CUT(bit, e, a, b, c, d) \
    IF_CUT_(bit, e, ((a) + (b) + (c) + (d)), ((a) * (a) + (b) * (b) + (c) * (c) + (d) * (d)))
#define IF_CUT_(bit, e, k, squares) \
    (((k >= e.min_count) & (200 * (4 * squares - k * k) + e.cut_on_equal > 1563 * k)) ? bit : 0)

// One bit for each of the root's children that must be cut. Its margins are the same for every pair, so its
// 4 x 4 table follows from nine counts: those of quarters 1 to 3 of x, each with quarters 1 to 3 of y.
// The bits are one place too high, because Oclgrind widens a vector of truths to 255 instead of 1.
#define OPEN_IN_ROOT(e, n)                                                                                     \
    (IF_CUT(2, e, e.margin.s0 - TOP(e, n, 1) - TOP(e, n, 2) - TOP(e, n, 3), TOP(e, n, 1), LEFT(e, n, 1), n[0]) \
     | IF_CUT(4, e, TOP(e, n, 2), TOP(e, n, 3), n[1], n[2])                                                   \
     | IF_CUT(8, e, LEFT(e, n, 2), n[3], LEFT(e, n, 3), n[6]) | IF_CUT(16, e, n[4], n[5], n[7], n[8]))
#define TOP(e, n, j) (e.margin.s##j - n[j - 1] - n[j + 2] - n[j + 5])
#define LEFT(e, n, i) (e.margin.s##i - n[3 * i - 3] - n[3 * i - 2] - n[3 * i - 1])

uint is_cut(const Estimator e, const Quarters q)
{
    return IF_CUT(1, e, (square)q.a, (square)q.b, (square)q.c, (square)q.d);
}

// What cutting cell (x, y) into these quarters adds to MI.
long gain_of(const Estimator e, const uint x, const uint y, const Quarters q)
{
    return e.entropy[q.a] + e.entropy[q.b] + e.entropy[q.c] + e.entropy[q.d] - e.entropy[total(q)]
        + (q.a + q.b) * e.narrowing[2 * x] + (q.c + q.d) * e.narrowing[2 * x + 1]
        + (q.a + q.c) * e.narrowing[2 * y] + (q.b + q.d) * e.narrowing[2 * y + 1];
}

// That gain, and in `open` one bit for each child that must be cut in turn.
__attribute__((always_inline)) long cut(const Estimator e, const uint x, const uint y,
                                        const Quarters child[4], uint *open)
{
    *open = is_cut(e, child[0]) | is_cut(e, child[1]) << 1 | is_cut(e, child[2]) << 2 | is_cut(e, child[3]) << 3;
    return gain_of(e, x, y, (Quarters){total(child[0]), total(child[1]), total(child[2]), total(child[3])});
}

// What cutting the root gains, if so many samples lie in the upper half of `both` genes.
long gain_of_root(const Estimator e, const uint both)
{
    const uint high = e.margin.s2 + e.margin.s3, one = high - both;
    return e.entropy[e.samples - high - one] + 2 * e.entropy[one] + e.entropy[both] - e.entropy[e.samples]
        + 2 * ((e.samples - high) * e.narrowing[2] + high * e.narrowing[3]);
}

// Counts set bits, of two words at a step. With CARRY_SAVE that takes one popcount instead of two: `odd`
// says which bit positions have been set an odd number of times, and only what carries over is counted.
typedef struct {
    word odd;
    uint count;
} Tally;

void tally(Tally *t, const word first, const word second)
{
#if CARRY_SAVE
    const word before = t->odd, between = before ^ first;
    t->odd = between ^ second;
    t->count += (uint)popcount((before & ~between) | (between & ~t->odd));
#else
    t->count += (uint)(popcount(first) + popcount(second));
#endif
}

uint tallied(const Tally t)
{
    return CARRY_SAVE ? 2 * t.count + (uint)popcount(t.odd) : t.count;
}

// What one word adds to a cell's table, as sets that are intersected: x[i] & y[j]. Bit 1 of i or j asks for
// the upper half of the cell's side, and bit 0 for the upper half of either half.
typedef struct {
    word x[4], y[4];
} Sets;

__attribute__((always_inline)) Sets sets_of(global const word *x, const uint x_plane, global const word *y,
                                            const uint y_plane, const uint2 cell, const uint depth)
{
    word members = (x[0] ^ lower(cell.x, depth - 1)) & (y[0] ^ lower(cell.y, depth - 1));
    PLAIN_LOOP
    for (uint level = 1; level < depth; level++)
        members &= (x[level * x_plane] ^ lower(cell.x, depth - 1 - level))
            & (y[level * y_plane] ^ lower(cell.y, depth - 1 - level));
    const word xa = x[depth * x_plane], xb = x[(depth + 1) * x_plane];
    const word ya = y[depth * y_plane], yb = y[(depth + 1) * y_plane];
    return (Sets){{members, members & xb, members & xa, members & xa & xb}, {~(word)0, yb, ya, ya & yb}};
}

#define EACH_OF_16(i) _Pragma("unroll") for (uint i = 0; i < 16; i++)

__attribute__((always_inline)) void tally_cell(global const word *x, const uint x_step, global const word *y,
                                               const uint y_step, const uint words, const uint2 cell,
                                               const uint depth, Tally t[16])
{
    const uint x_plane = words * x_step, y_plane = words * y_step;
    // Not t[i] = (Tally){0, 0}: in an unrolled loop, Mesa 25.0 drops the stores of such a literal's later fields.
    EACH_OF_16(i) t[i].odd = t[i].count = 0;
    if (words & 1) {
        const Sets only = sets_of(x, x_plane, y, y_plane, cell, depth);
        EACH_OF_16(i) tally(&t[i], only.x[i / 4] & only.y[i % 4], 0);
        x += x_step, y += y_step;
    }
    PLAIN_LOOP
    for (uint step = 0; step < words / 2; step++, x += 2 * x_step, y += 2 * y_step) {
        const Sets a = sets_of(x, x_plane, y, y_plane, cell, depth);
        const Sets b = sets_of(x + x_step, x_plane, y + y_step, y_plane, cell, depth);
        EACH_OF_16(i) tally(&t[i], a.x[i / 4] & a.y[i % 4], b.x[i / 4] & b.y[i % 4]);
    }
}

// The 4 x 4 table inside any cell below the root: one pass tests all four of its children.
__attribute__((always_inline)) void count_cell(const Estimator e, global const word *x, const uint x_step,
                                               global const word *y, const uint y_step, const uint2 cell,
                                               Quarters child[4])
{
    const uint depth = 31 - clz(cell.x);
    Tally t[16];
    if (depth == 1)  // most cells, which then need no loop over levels
        tally_cell(x, x_step, y, y_step, e.words, cell, 1, t);
    else
        tally_cell(x, x_step, y, y_step, e.words, cell, depth, t);
    uint n[16];
    EACH_OF_16(i) n[i] = tallied(t[i]);
    // The clear bits past the last sample lie in the cell that is lowest on both sides.
    n[0] -= (cell.x | cell.y) == 1u << depth ? e.words * WORD_BITS - e.samples : 0;
    // A bit that is not asked for means either half. Taking away the upper one leaves the lower.
#pragma unroll
    for (uint bit = 0; bit < 4; bit++)
        EACH_OF_16(i) n[i] -= i >> bit & 1 ? 0 : n[i | 1 << bit];
    child[0] = (Quarters){n[0], n[1], n[4], n[5]}, child[1] = (Quarters){n[2], n[3], n[6], n[7]};
    child[2] = (Quarters){n[8], n[9], n[12], n[13]}, child[3] = (Quarters){n[10], n[11], n[14], n[15]};
}

// One of the cell's children that are `open`, whose bit is then cleared.
uint2 take_child(const uint2 cell, uint *open)
{
    const uint bit = 31 - clz(*open);
    *open ^= 1u << bit;
    return 2 * cell + (uint2)(bit >> 1, bit & 1);
}

// What cutting a cell's `open` children gains, down to the leaves. Four bits for each depth say which
// cells are still open there, so the path back needs no stack.
long descend(const Estimator e, global const word *x, const uint x_step, global const word *y, const uint y_step,
             uint2 cell, uint open)
{
    ulong2 above = 0;  // the depths above the present one, by turns; the nearest is lowest in x
    long sum = 0;
    while (open || above.x || above.y) {
        if (open) {
            Quarters child[4];
            cell = take_child(cell, &open);
            above = (ulong2)(above.y << 4 | open, above.x);
            count_cell(e, x, x_step, y, y_step, cell, child);
            sum += cut(e, cell.x, cell.y, child, &open);
        }
        while (!open && (above.x || above.y)) {
            cell >>= 1;
            open = (uint)above.x & 15, above = (ulong2)(above.y, above.x >> 4);
        }
    }
    return sum;
}

int rounded_mi(const long sum)
{
    return (int)((sum + ((long)1 << (SUM_SHIFT - 1))) >> SUM_SHIFT);
}

// One bit for each of the root's children that must be cut, and in `both` what `gain_of_root` needs.
__attribute__((always_inline)) uint test_root(const Estimator e, global const word *x, global const word *y,
                                              const uint step, uint *both)
{
    square n[9] = {0};
    for (uint w = 0; w < e.words; w++) {
        const word xa = x[w * step], xb = x[(e.words + w) * step], ya = y[w * step], yb = y[(e.words + w) * step];
        const word xs[3] = {~xa & xb, xa & ~xb, xa & xb}, ys[3] = {~ya & yb, ya & ~yb, ya & yb};
#pragma unroll
        for (uint i = 0; i < 9; i++)
            n[i] += (uint)popcount(xs[i / 3] & ys[i % 3]);
    }
    *both = n[4] + n[5] + n[7] + n[8];
    return OPEN_IN_ROOT(e, n) >> 1;
}

// The MI of two genes, whose planes start at x and y in a table with this ENTRY_STEP.
int pair_mi(const Estimator e, global const word *x, global const word *y, const uint step)
{
    uint both;
    const uint open = test_root(e, x, y, step, &both);
    return rounded_mi(gain_of_root(e, both) + descend(e, x, step, y, step, (uint2)(1, 1), open));
}
