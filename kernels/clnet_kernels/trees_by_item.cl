// Regression trees for a CPU: a work-item grows whole trees, depth first, with the candidates in vectors.
//
// ROWS     at least the samples of a tree
// VECTORS  enough vectors of 16 for the candidates of a node

#include "trees.cl"
#include "vectors.cl"

// A window starts at any column.
typedef struct __attribute__((packed)) { uchar16 all; } Codes;
typedef struct __attribute__((packed)) { int16 all; } Columns;

// Clang's own conversion calls no function of the driver; vectors.cl says why that matters.
#ifdef __clang__
#define CONVERTED(type, vector) __builtin_convertvector(vector, type)
#else
#define CONVERTED(type, vector) convert_##type(vector)
#endif
#define SAME(i) (i)
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
// A bid keeps 16 bits of its gain, and a device's quotient is good to 21. So the best bid is among these.
#define NEARLY 0.9999f

__attribute__((always_inline)) int16 codes_at(global const uchar *codes)
{
    const uchar16 narrow = ((global const Codes *)codes)->all;
    return CONVERTED(int16, narrow);
}

// Tallies the samples left of each candidate's threshold.
__attribute__((always_inline)) void tally_candidates(const int *entries, const uint count,
                                                     global const uchar *window, const uint width,
                                                     const int pivot, int16 *tallies)
{
    int16 beyond[VECTORS], left[VECTORS];
#pragma unroll
    for (uint v = 0; v < VECTORS; v++) {
        beyond[v] = codes_at(window + ROW_OF(pivot) * width + 16 * v) + 1;
        left[v] = 0;
    }
    for (uint i = 0; i < count; i++) {
        global const uchar *row = window + ROW_OF(entries[i]) * width;
#pragma unroll
        for (uint v = 0; v < VECTORS; v++)
            left[v] += (beyond[v] > codes_at(row + 16 * v)) & TALLY_OF(entries[i]);
    }
#pragma unroll
    for (uint v = 0; v < VECTORS; v++)
        tallies[v] = left[v];
}

// Returns the best bid. Vectors of quotients first show which few candidates can have it.
__attribute__((always_inline)) uint best_bid(const int16 *tallies, const int whole, global const int *columns,
                                             const int candidates, const int itself,
                                             global const float *reciprocals)
{
    float16 gains[VECTORS], highest = 0;
#pragma unroll
    for (int v = 0; v < VECTORS; v++) {
        const int16 on_left = COUNT_IN(tallies[v]);
        const int16 allowed = (SIXTEEN(SAME, 16 * v) < candidates)
                              & (((global const Columns *)(columns + 16 * v))->all != itself);
        const int16 contrast = (SUM_IN(tallies[v]) * COUNT_IN(whole) - SUM_IN(whole) * on_left) & allowed;
        const int16 pairs = on_left * (COUNT_IN(whole) - on_left);
        const float16 divisor = CONVERTED(float16, pairs) + FLT_MIN;  // with no pairs, the contrast is 0
        gains[v] = CONVERTED(float16, contrast) * CONVERTED(float16, contrast) / divisor;
        highest = LARGER(highest, gains[v]);
    }
    const float8 eight = LARGER(highest.lo, highest.hi);
    const float4 four = LARGER(eight.lo, eight.hi);
    const float2 two = LARGER(four.lo, four.hi);
    const float floor = LARGER(two.x, two.y) * NEARLY;

    uint best = 0;
#pragma unroll
    for (uint v = 0; v < VECTORS; v += 2) {
        uint near = bits_of(gains[v] > floor, v + 1 < VECTORS ? gains[v + 1] > floor : (int16)0);
        for (; near; near &= near - 1) {
            const uint k = 16 * v + popcount(~near & (near - 1));
            const uint bid = bid_for(((const int *)tallies)[k], whole, k, reciprocals);
            best = LARGER(best, bid);
        }
    }
    return best;
}

// Copies the entries that go left to `entries + left`, and the others to `entries + right`, in their order.
__attribute__((always_inline)) void partition(int *entries, const Node node, global const uchar *column,
                                              const uint width, const int pivot, uint left, uint right)
{
    const uchar threshold = column[ROW_OF(pivot) * width];
    for (uint i = node.start; i < node.start + COUNT_IN(node.tally); i++) {
        const int entry = entries[i];
        const uint goes_left = column[ROW_OF(entry) * width] <= threshold;
        entries[right + ((left - right) & -goes_left)] = entry;
        left += goes_left;
        right += 1 - goes_left;
    }
}

// A task is up to `span` trees of one target.
kernel void trees_by_item(TASKS, FOREST, const uint span)
{
    const uint target = TASK % targets, first = TASK / targets * span;
    EACH(tree, first, min(first + span, trees)) {
        int entries[2 * ROWS];
        Node waiting[MOST_WAITING];
        Node node = {0, 0, branch(keys[target], first_tree + tree * tree_step)};
        for (uint row = 0; row < rows; row++) {
            entries[row] = values[target * all_samples + samples[row]] * (1 << ROW_BITS) + row;
            node.tally += TALLY_OF(entries[row]);
        }

        for (int depth = 0; depth >= 0;) {
            const uint window = window_of(node, regulators);
            const int pivot = entries[pivot_of(node, regulators)];
            int16 tallies[VECTORS];
            const int whole = node.tally;
            tally_candidates(entries + node.start, COUNT_IN(whole), codes + window, width, pivot, tallies);
            const uint bid = best_bid(tallies, whole, columns + window, candidates, own[target], reciprocals);
            if (bid) {
                const uint chosen = window + candidate_in(bid);
                credit(importances, target * regulators + columns[chosen], bid, whole, reciprocals);
                const int tally = ((const int *)tallies)[candidate_in(bid)];
                const Node left = left_child(node, tally), right = right_child(node, tally);
                const bool is_left_smaller = COUNT_IN(left.tally) < COUNT_IN(right.tally);
                const Node smaller = is_left_smaller ? left : right, larger = is_left_smaller ? right : left;
                if (COUNT_IN(larger.tally) >= least_split) {
                    partition(entries, node, codes + chosen, width, pivot, left.start, right.start);
                    waiting[depth] = larger;
                    depth += COUNT_IN(smaller.tally) >= least_split;
                    node = COUNT_IN(smaller.tally) >= least_split ? smaller : larger;
                    continue;
                }
            }
            if (--depth >= 0)
                node = waiting[depth];
        }
    }
}
