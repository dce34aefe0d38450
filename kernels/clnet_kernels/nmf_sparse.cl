// Sweeps over sparse V, which touch only its stored entries.
//
// An own item's entries are `starts[item]` to `starts[item + 1]` of `places` and `entries`. A lane takes one
// chunk of one item's entries. `order` lists the items by their number of entries, so that neighbouring
// lanes end together.
//
// The host also defines:
//   TEAM        the lanes that share an item, and read a row of the fixed factor in one piece: 1, or for
//               least squares QUADS
//   READ_TWICE  1 if a lane has no registers to keep that row between its two uses

#include "nmf.cl"

#define COMPRESSED                                                                                     \
    global const uint *restrict order, global const uint *restrict starts,                             \
        global const uint *restrict places, global const real *restrict entries
#define EACH_OWN_QUAD(q) UNROLLED for (uint q = 0; q < QUADS / TEAM; q++)

real product(global const real4 *row, const real4 *values)
{
    real4 sum = 0;
    EACH_QUAD(q) sum += row[q] * values[q];
    return sum_of(sum);
}

// The sums of nmf_dense_sums.
kernel void nmf_sparse_sums(TASKS, COMPRESSED, SWEEP)
{
    const uint leading = moment_tasks(runs, chunks), pitch = pitch_of(items);
    if (TASK < leading) {
        EACH(slot, 0, LANES) ADD_MOMENTS(slot);
        return;
    }
    const Place at = place_of(TASK - leading, items * TEAM, active, runs);
    EACH(lane, at.first, at.end) {
        const uint item = order[lane / TEAM], first = starts[item], count = starts[item + 1] - first;
        global const real4 *rows = FIXED_OF(at.run) + lane % TEAM;
        real4 sums[QUADS / TEAM];
        EACH_OWN_QUAD(q) sums[q] = 0;
#if !FROBENIUS
        real4 values[QUADS];
        load_smoothed(OWN_OF(at.run) + item * QUADS, theta, rank, values);
#endif
        const uint end = first + chunk_start(count, at.chunk + 1, chunks);
#if FROBENIUS
#pragma unroll 4
#endif
        for (uint entry = first + chunk_start(count, at.chunk, chunks); entry < end; entry++) {
            global const real4 *row = rows + places[entry] * QUADS;
            real v = entries[entry];
#if !FROBENIUS
            v = DIVIDE(v, GUARD(v) + product(row, values));
#endif
#if READ_TWICE
            row += rank > K;  // adds 0, unknown to the compiler. A volatile read would skip the cache.
#endif
            EACH_OWN_QUAD(q) sums[q] += v * row[q];
        }
        EACH_OWN_QUAD(q) {
            const uint a = 4 * (q + lane % TEAM);
            global real *out = ROW_OF(at, MOMENTS + K * pitch) + MOMENTS + a * pitch + item;
            out[0] = sums[q].s0;
            out[pitch] = sums[q].s1;
            if (a + 2 < K) {  // K is even
                out[2 * pitch] = sums[q].s2;
                out[3 * pitch] = sums[q].s3;
            }
        }
    }
}

// The errors of nmf_dense_errors, less what they would be if V were all zero. The host adds that.
kernel void nmf_sparse_errors(TASKS, COMPRESSED, SWEEP)
{
    const uint pitch = pitch_of(items);
    const Place at = place_of(TASK, items, active, runs);
    EACH(lane, at.first, at.end) {
        const uint item = order[lane], first = starts[item], count = starts[item + 1] - first;
        global const real4 *rows = FIXED_OF(at.run);
        real4 values[QUADS];
        load_smoothed(OWN_OF(at.run) + item * QUADS, theta, rank, values);
        real divergence = 0, squares = 0;
        const uint end = first + chunk_start(count, at.chunk + 1, chunks);
        for (uint entry = first + chunk_start(count, at.chunk, chunks); entry < end; entry++) {
            const real v = entries[entry], fit = GUARD(v) + product(rows + places[entry] * QUADS, values);
            divergence += v * log(fmax(v / fit, TINY)) - v;
            squares += v * (v - 2 * fit);
        }
        global real *out = ROW_OF(at, 2 * pitch) + item;
        out[0] = divergence;
        out[pitch] = squares;
    }
}
