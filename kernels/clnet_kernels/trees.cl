// What the two kernels that grow regression trees share: their arguments, the random draws and the gain.
// clnet_forest/backend.py defines the trees and the arguments.
//
// A tree's samples are a list of entries. An entry has the target's value in its high bits, and the sample's
// row in the low ones. With 1 in place of the row, entries add up to a tally: the sum of their values above
// their count. So one conditional addition gives both of those for the samples left of a threshold.

#include "launch.cl"
#include "little_endian.cl"

#define ROW_BITS 12
#define ROW_MASK ((1 << ROW_BITS) - 1)
#define ROW_OF(entry) ((entry) & ROW_MASK)
#define TALLY_OF(entry) (((entry) & ~ROW_MASK) | 1)
#define COUNT_IN(tally) ((tally) & ROW_MASK)
#define SUM_IN(tally) ((tally) >> ROW_BITS)

#define CANDIDATE_MASK 255
// Only the larger child waits, and the smaller has at most half of its parent's samples.
#define MOST_WAITING ROW_BITS

// A launch grows `trees` trees for each target, all on one layout: first_tree, first_tree + tree_step, ...
#define FOREST                                                                                        \
    global const uchar *restrict codes, global const int *restrict columns,                           \
    global const int *restrict samples, const uint rows, const uint width, const uint regulators,     \
    const uint candidates, const uint least_split, global const float *restrict reciprocals,          \
    global const short *restrict values, const uint all_samples, global const uint *restrict keys,    \
    global const int *restrict own, const uint targets, const uint first_tree, const uint tree_step,  \
    const uint trees, global uint *importances

typedef struct {
    uint start;  // of its entries. There are two lists of ROWS, and a split copies from one to the other.
    int tally;
    uint key;    // of its random draws
} Node;

// The finaliser of MurmurHash3.
uint scramble(uint key)
{
    key = (key ^ key >> 16) * 0x85EBCA6Bu;
    key = (key ^ key >> 13) * 0xC2B2AE35u;
    return key ^ key >> 16;
}

// The key of a target's tree, or of a node's child 0 or 1.
uint branch(const uint key, const uint number)
{
    return scramble(key + (number + 1) * 0x9E3779B9u);
}

// The column of a node's first candidate.
uint window_of(const Node node, const uint regulators)
{
    return (ulong)node.key * regulators >> 32;
}

// The index of the entry whose codes are the thresholds. It takes the bits of the key that the window left.
uint pivot_of(const Node node, const uint regulators)
{
    return node.start + (uint)((ulong)(node.key * regulators) * COUNT_IN(node.tally) >> 32);
}

// The sum of squares that a split removes, times the node's count, as the bits of a float. The lowest bits
// stand for the candidate, so that the largest bid is the best split and the first of equals. It is 0 for a
// split that removes nothing. There are only products, since OpenCL lets devices differ in a quotient.
uint bid_for(const int left, const int whole, const uint candidate, global const float *reciprocals)
{
    const int on_left = COUNT_IN(left), count = COUNT_IN(whole);
    const float contrast = SUM_IN(left) * count - SUM_IN(whole) * on_left;
    const float gain = (contrast * contrast) * (reciprocals[on_left] * reciprocals[count - on_left]);
    return gain > 0 ? (as_uint(gain) | CANDIDATE_MASK) - candidate : 0;
}

uint candidate_in(const uint bid)
{
    return CANDIDATE_MASK - (bid & CANDIDATE_MASK);
}

// Adds the sum of squares that a bid removes to a pair's importance: the low and high half of 64 bits.
void credit(global uint *importances, const uint pair, const uint bid, const int whole,
            global const float *reciprocals)
{
    global uint *importance = importances + 2 * pair;
    const uint removed = (uint)(as_float(bid & ~CANDIDATE_MASK) * reciprocals[COUNT_IN(whole)]);
    if (atomic_add(importance, removed) + removed < removed)
        atomic_inc(importance + 1);
}

Node left_child(const Node node, const int left)
{
    const Node child = {node.start < ROWS ? node.start + ROWS : node.start - ROWS, left, branch(node.key, 0)};
    return child;
}

Node right_child(const Node node, const int left)
{
    const uint start = left_child(node, left).start + COUNT_IN(left);
    const Node child = {start, node.tally - left, branch(node.key, 1)};
    return child;
}
