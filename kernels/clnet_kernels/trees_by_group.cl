// Regression trees for a GPU: a work-group grows one tree, depth first, from two lists in local memory.
//
// ROWS    at least the samples of a tree
// LANES   enough lanes for any window. A lane is four columns that are read together, from a multiple of 4.
// UNROLL  the samples that a work-item reads before it needs the first

#include "trees.cl"

#define PER_LANE 4
#define COLUMNS (LANES * PER_LANE)
// Moves a lane's k-th code to the highest byte, which decides a comparison.
#define ON_TOP(four, k) ((four) << (24 - 8 * (k)))
#define BELOW_TOP 0xFFFFFF

// Tallies the samples left of each column's threshold. If there are more work-items than lanes, teams of
// them take turns at the samples.
void tally_columns(local const int *entries, const uint count, global const uint *restrict lanes,
                   const uint stride, const int pivot, local int *tallies)
{
    const uint teams = max(1u, (uint)get_local_size(0) / LANES);
    EACH(item, 0, teams * LANES) {
        global const uint *lane = lanes + item % LANES;
        uint threshold[PER_LANE];
        int left[PER_LANE];
#pragma unroll
        for (uint k = 0; k < PER_LANE; k++) {
            threshold[k] = ON_TOP(lane[ROW_OF(pivot) * stride], k) | BELOW_TOP;
            left[k] = 0;
        }
#pragma unroll UNROLL
        for (uint i = item / LANES; i < count; i += teams) {
            const int entry = entries[i];
            const uint four = lane[ROW_OF(entry) * stride];
#pragma unroll
            for (uint k = 0; k < PER_LANE; k++)
                if (ON_TOP(four, k) <= threshold[k])
                    left[k] += TALLY_OF(entry);
        }
#pragma unroll
        for (uint k = 0; k < PER_LANE; k++)
            atomic_add(&tallies[item % LANES * PER_LANE + k], left[k]);
    }
}

// Copies the marked entries, and then the others, each in their order.
void partition(local const int *entries, const uint count, local const uint *marks, const uint marked,
               local int *parted)
{
    uint word = 0, before = 0;
    EACH(i, 0, count) {
        for (; word < i / 32; word++)
            before += popcount(marks[word]);
        const uint bit = 1u << i % 32;
        const uint rank = before + popcount(marks[word] & (bit - 1));
        parted[marks[word] & bit ? rank : marked + i - rank] = entries[i];
    }
}

// A task is one tree of one target.
kernel void trees_by_group(TASKS, FOREST)
{
    local int entries[2 * ROWS];
    local int tallies[COLUMNS];
    local uint marks[(ROWS + 31) / 32];
    local Node waiting[MOST_WAITING];
    local int root_tally;
    local uint best;

    const uint target = TASK % targets;
    const int itself = own[target];
    const bool leads = get_local_id(0) == 0;
    if (leads)
        root_tally = 0;
    EACH(k, 0, COLUMNS)
        tallies[k] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    int tally = 0;
    EACH(row, 0, rows) {
        entries[row] = values[target * all_samples + samples[row]] * (1 << ROW_BITS) + row;
        tally += TALLY_OF(entries[row]);
    }
    atomic_add(&root_tally, tally);
    barrier(CLK_LOCAL_MEM_FENCE);

    Node node = {0, root_tally, branch(keys[target], first_tree + TASK / targets * tree_step)};
    int depth = 0;  // the number of waiting nodes, or -1 when the tree is grown
    do {
        const uint count = COUNT_IN(node.tally), window = window_of(node, regulators);
        const int pivot = entries[pivot_of(node, regulators)];
        global const uint *lanes = (global const uint *)codes + window / PER_LANE;
        tally_columns(entries + node.start, count, lanes, width / PER_LANE, pivot, tallies);
        local const int *of_candidates = tallies + window % PER_LANE;
        EACH(word, 0, (count + 31) / 32)
            marks[word] = 0;
        if (leads)
            best = 0;
        barrier(CLK_LOCAL_MEM_FENCE);

        uint highest = 0;
        EACH(k, 0, candidates)
            if (columns[window + k] != itself)
                highest = max(highest, bid_for(of_candidates[k], node.tally, k, reciprocals));
        atomic_max(&best, highest);
        barrier(CLK_LOCAL_MEM_FENCE);

        const uint bid = best, chosen = bid ? candidate_in(bid) : 0;
        const int on_left = of_candidates[chosen];
        const Node left = left_child(node, on_left), right = right_child(node, on_left);
        const bool is_left_smaller = COUNT_IN(left.tally) < COUNT_IN(right.tally);
        const Node smaller = is_left_smaller ? left : right, larger = is_left_smaller ? right : left;
        const bool goes_on = bid && COUNT_IN(larger.tally) >= least_split;
        const uint moved = goes_on ? count : 0;
        global const uchar *column = codes + window + chosen;
        const uint threshold = column[ROW_OF(pivot) * width];
        EACH(i, 0, moved) {
            const uint goes_left = column[ROW_OF(entries[node.start + i]) * width] <= threshold;
            atomic_or(&marks[i / 32], goes_left << i % 32);
        }
        if (leads && bid)
            credit(importances, target * regulators + columns[window + chosen], bid, node.tally, reciprocals);
        barrier(CLK_LOCAL_MEM_FENCE);

        partition(entries + node.start, moved, marks, COUNT_IN(left.tally), entries + left.start);
        EACH(k, 0, COLUMNS)
            tallies[k] = 0;
        if (goes_on && COUNT_IN(smaller.tally) >= least_split) {
            if (leads)
                waiting[depth] = larger;
            depth++;
            node = smaller;
        } else if (goes_on) {
            node = larger;
        } else if (--depth >= 0) {
            node = waiting[depth];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (depth >= 0);
}
