// Sweeps over dense V. Neither WH nor the quotient is ever stored.
//
// V is laid out [panel][depth][PANEL], padded with zeros to whole panels and to a depth of whole STEPs. A
// lane holds WIDTH neighbouring items and their sums in registers, and walks down its chunk of the depth. A
// task's lanes share a run and a chunk, and so the rows of the fixed factor.
//
// The host also defines:
//   WIDTH  1, 2, 4, 8 or 16
//   TILE   how many rows of the fixed factor are kept in local memory, a multiple of STEP; or 0 for none
//   AHEAD  how many rows of V a lane asks for before it needs them, a divisor of STEP

#include "nmf.cl"

#if WIDTH == 1
#define realw real
#else
#define realw JOIN(real, WIDTH)
#endif
#define EACH_OF_WIDTH(w) _Pragma("unroll") for (uint w = 0; w < WIDTH; w++)
#define ACROSS (PANEL / WIDTH)

// No built-in function gets more than four values at once. A PoCL that does not know the processor can pass
// wider vectors in another way than its library expects, and then crashes.
typedef union {
    realw all;
    real each[WIDTH];
#if WIDTH > 4
    real4 quads[WIDTH / 4];
#endif
} Wide;

realw floored_log(const realw x)
{
#if WIDTH > 4
    Wide wide = {x};
    for (uint q = 0; q < WIDTH / 4; q++)
        wide.quads[q] = log(fmax(wide.quads[q], (real4)TINY));
    return wide.all;
#else
    return log(fmax(x, (realw)TINY));
#endif
}

void store(const realw x, global real *to)
{
    const Wide wide = {x};
    EACH_OF_WIDTH(w) to[w] = wide.each[w];
}

// Lays out a block for the sweeps. In `raw`, items are `item_step` apart, and the depth `depth_step`.
kernel void nmf_pack(TASKS, global const real *restrict raw, global real *restrict packed, const uint items,
                     const uint depth, const uint item_step, const uint depth_step)
{
    const uint tiles = (depth + GROUP - 1) / GROUP, panel = TASK / tiles, first = TASK % tiles * GROUP;
    const uint padded = steps_of(depth) * STEP;
    EACH(cell, first * PANEL, min(padded, first + GROUP) * PANEL) {
        const uint item = panel * PANEL + cell % PANEL, i = cell / PANEL;
        packed[panel * padded * PANEL + cell] =
            item < items && i < depth ? raw[item * item_step + i * depth_step] : 0;
    }
}

// Puts a block of sparse V among the zeros of its dense layout. Its lines are the items, or `by_depth` the
// depth. A task is one line, whose entries are `starts[line]` to `starts[line + 1]`.
kernel void nmf_scatter(TASKS, global const uint *restrict starts, global const uint *restrict places,
                        global const real *restrict entries, global real *restrict packed, const uint depth,
                        const uint by_depth)
{
    EACH(entry, starts[TASK], starts[TASK + 1]) {
        const uint item = by_depth ? places[entry] : TASK, i = by_depth ? TASK : places[entry];
        packed[(item / PANEL * steps_of(depth) * STEP + i) * PANEL + item % PANEL] = entries[entry];
    }
}

global const realw *cells_of(global const realw *matrix, const uint lane, const uint depth)
{
    return matrix + lane / ACROSS * steps_of(depth) * STEP * ACROSS + lane % ACROSS;
}

// The padding repeats the last item. See load_smoothed for theta.
void load_items(global const real4 *own, const uint lane, const uint items, const real theta, const uint rank,
                realw *values)
{
    realw total = 0;
    EACH_FACTOR(a) {
        Wide column;
        EACH_OF_WIDTH(w)
            column.each[w] = ((global const real *)own)[min(lane * WIDTH + w, items - 1) * STRIDE + a];
        values[a] = column.all;
        total += values[a];
    }
    EACH_FACTOR(a) values[a] = (1 - theta) * values[a] + theta / rank * total;
}

#if !FROBENIUS
#if TILE
#define ROWS local const real4
#define READ_ROW(row, from)             \
    real row[STRIDE];                   \
    EACH_QUAD(q) {                      \
        const real4 four = (from)[q];   \
        row[4 * q] = four.s0;           \
        row[4 * q + 1] = four.s1;       \
        row[4 * q + 2] = four.s2;       \
        row[4 * q + 3] = four.s3;       \
    }
#else
#define ROWS global const real4
#define READ_ROW(row, from) global const real *row = (global const real *)(from);
#endif

// What one row of V and of the fixed factor adds to a lane's sums.
__attribute__((always_inline)) void add_row(realw v, ROWS *from, const realw *values, realw *sums)
{
    READ_ROW(first, from)
    realw fit = GUARD(v);
    EACH_FACTOR(a) fit += first[a] * values[a];
    v = DIVIDE(v, fit);
#if K > 32
    READ_ROW(row, (volatile ROWS *)from)  // read anew: to keep it would take too many registers
#else
    READ_ROW(row, from)
#endif
    EACH_FACTOR(a) sums[a] += row[a] * v;
}

// For each own item and factor, the sum over the depth of the fixed factor times V / WH.
kernel void nmf_dense_sums(TASKS, global const realw *restrict matrix, SWEEP)
{
#if TILE
    local real4 tile[TILE * QUADS];
#endif
    const uint leading = moment_tasks(runs, chunks), pitch = pitch_of(items);
    if (TASK < leading) {
        EACH(slot, 0, LANES) ADD_MOMENTS(slot);
        return;
    }
    const Place at = place_of(TASK - leading, (items + WIDTH - 1) / WIDTH, active, runs);
    global const real4 *rows = FIXED_OF(at.run);
    const uint begin = STEP * chunk_start(steps_of(depth), at.chunk, chunks);
    const uint end = STEP * chunk_start(steps_of(depth), at.chunk + 1, chunks);

    // Not EACH, since work-items without a lane must reach the barriers too.
    for (uint base = at.first; base < at.end; base += get_local_size(0)) {
        const bool live = base + get_local_id(0) < at.end;
        const uint lane = live ? base + get_local_id(0) : base;
        global const realw *cells = cells_of(matrix, lane, depth);
        realw values[K], sums[K];
        EACH_FACTOR(a) sums[a] = 0;
        load_items(OWN_OF(at.run), lane, items, theta, rank, values);
#if TILE
        realw ahead[AHEAD];
#pragma unroll
        for (uint u = 0; u < AHEAD; u++)
            ahead[u] = begin < end ? cells[(begin + u) * ACROSS] : 0;  // a short block leaves chunks empty
        for (uint top = begin; top < end; top += TILE) {
            const uint height = min((uint)TILE, end - top);
            barrier(CLK_LOCAL_MEM_FENCE);
            EACH(t, 0, height * QUADS) tile[t] = top * QUADS + t < depth * QUADS ? rows[top * QUADS + t] : 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint i = 0; live && i < height; i += AHEAD) {
                global const realw *next = cells + min(top + i + AHEAD, end - AHEAD) * ACROSS;
#pragma unroll
                for (uint u = 0; u < AHEAD; u++) {
                    const realw v = ahead[u];
                    ahead[u] = next[u * ACROSS];
                    add_row(v, tile + (i + u) * QUADS, values, sums);
                }
            }
        }
#else
        for (uint i = begin; live && i < min(end, depth); i++)
            add_row(cells[i * ACROSS], rows + i * QUADS, values, sums);
#endif
        global real *out = ROW_OF(at, MOMENTS + K * pitch) + MOMENTS + lane * WIDTH;
        if (live)
            EACH_FACTOR(a) store(sums[a], out + a * pitch);
    }
}
#endif

// For each own item, the divergence (not for least squares) and the squared error.
// A row of partial sums is [2][pitch].
kernel void nmf_dense_errors(TASKS, global const realw *restrict matrix, SWEEP)
{
    const uint pitch = pitch_of(items);
    const Place at = place_of(TASK, (items + WIDTH - 1) / WIDTH, active, runs);
    EACH(lane, at.first, at.end) {
        global const realw *cells = cells_of(matrix, lane, depth);
        global const real *rows = (global const real *)FIXED_OF(at.run);
        realw values[K], divergence = 0, squares = 0;
        load_items(OWN_OF(at.run), lane, items, theta, rank, values);
        const uint end = chunk_start(depth, at.chunk + 1, chunks);
        for (uint i = chunk_start(depth, at.chunk, chunks); i < end; i++) {
            const realw v = cells[i * ACROSS];
            realw fit = GUARD(v);
            EACH_FACTOR(a) fit += rows[i * STRIDE + a] * values[a];
            if (!FROBENIUS)
                divergence += v * floored_log(v / fit) + (fit - v);
            squares += (fit - v) * (fit - v);
        }
        global real *out = ROW_OF(at, 2 * pitch) + lane * WIDTH;
        store(divergence, out);
        store(squares, out + pitch);
    }
}
