// Both halves of a KL iteration in one pass over dense V, for a GPU with many registers. float32 only.
//
// A task's lanes hold the whole of the short factor and its sums, eight items each, and walk down a chunk of
// the long axis. For ROWS rows at a time they add up the long factor's sums through local memory and update
// it. Then those rows of V, which are still in registers, add to the short factor's sums.
//
// V is laid out for the short factor as in nmf_dense.cl, and the rows of partial sums are those of its sweep.
// LANES is a multiple of 8, and at least as many as there are. The host also defines:
//   PREFETCH  how many rows ahead of their use V is called into the cache
//   PTX       1 to do that by an instruction that only NVIDIA's compiler takes

#include "nmf.cl"

#define ROWS 4
#define SERIES (ROWS * K)
#define SERIES_PITCH (LANES / 4 + 1)  // odd, so that neighbouring series lie in different banks
#define HELD (LANES < 32 ? 16 : 64)  // the rows of the long factor that are in local memory
#define EACH_HALF(h) _Pragma("unroll") for (uint h = 0; h < 2; h++)
#define EACH_ROW(r) _Pragma("unroll") for (uint r = 0; r < ROWS; r++)

// A lane's halves are four items each, and lie `lanes` such quads apart.
#define QUAD(h) (lane + (h) * lanes)
#define CELLS(h, row) matrix[(QUAD(h) / (PANEL / 4) * padded + (row)) * (PANEL / 4) + QUAD(h) % (PANEL / 4)]
#define SUMS(h, a) ((global real4 *)(out + MOMENTS))[(a) * 2 * lanes + QUAD(h)]
#define SHARE(series) ((local real *)shares)[(series) * 4 * SERIES_PITCH + lane]

// Four items of one factor. The padding is zero, so that it adds nothing to the factor's totals.
real4 four_items(global const real *values, const uint first, const uint items)
{
    real found[4];
#pragma unroll
    for (uint i = 0; i < 4; i++)
        found[i] = first + i < items ? values[(first + i) * STRIDE] : 0;
    return (real4)(found[0], found[1], found[2], found[3]);
}

// Adds the lanes' shares of each series into four parts. All work-items must call it.
void add_shares(local const real4 *shares, local real4 *parts, const uint count, const uint lanes)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, 0, 4 * count) {
        const uint series = i % count, part = i / count;
        real4 sum = 0;
#pragma unroll
        for (uint first = 0; first < LANES / 4; first += 4)
            sum += first + part < lanes / 4 ? shares[series * SERIES_PITCH + first + part] : 0;
        ((local real *)parts)[4 * series + part] = sum_of(sum);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

void call_ahead(global const real4 *cells)
{
#if PTX
    asm volatile("prefetch.global.L2 [%0];" : : "l"(cells));
#else
    prefetch(cells, 1);
#endif
}

__attribute__((always_inline)) void divide_row(local const real4 *from, const real4 v[2], real4 values[2][K],
                                               real row[STRIDE], real4 quotients[2])
{
    EACH_QUAD(q) {
        const real4 four = from[q];
        row[4 * q] = four.s0, row[4 * q + 1] = four.s1, row[4 * q + 2] = four.s2, row[4 * q + 3] = four.s3;
    }
    EACH_HALF(h) {
        real4 fit = GUARD(v[h]);
        EACH_FACTOR(a) fit += row[a] * values[h][a];
        quotients[h] = DIVIDE(v[h], fit);
    }
}

// A work-group with fewer work-items than lanes takes them in turns, and must fetch each one's state.
#define FETCH_VALUES \
    EACH_HALF(h) EACH_FACTOR(a) values[h][a] = four_items(short_factor + a, 4 * QUAD(h), items)
#define FETCH_CELLS(top) EACH_ROW(r) EACH_HALF(h) v[r][h] = CELLS(h, min((top) + r, padded - 1))

// A task is one run and one chunk.
kernel void nmf_one_pass(TASKS, global const real4 *restrict matrix, global real4 *restrict long_factor,
                         global const real *restrict short_factor, global real *restrict partials,
                         global const uint *restrict active, const uint runs, const uint chunks,
                         const uint items, const uint depth, const uint long_items, const uint first_long,
                         const uint rank)
{
    local real4 shares[SERIES * SERIES_PITCH], parts[SERIES], held[HELD * QUADS];
    local real short_totals[K], long_totals[SERIES];
    const Place at = {0, 0, active[TASK % runs], TASK / runs};
    const uint lanes = pitch_of(items) / 8, padded = steps_of(depth) * STEP;
    const uint begin = STEP * chunk_start(steps_of(depth), at.chunk, chunks);
    const uint end = STEP * chunk_start(steps_of(depth), at.chunk + 1, chunks);
    const bool in_turns = get_local_size(0) < lanes;
    global real *out = ROW_OF(at, MOMENTS + K * pitch_of(items));
    long_factor += ((size_t)at.run * long_items + first_long) * QUADS;
    short_factor += (size_t)at.run * items * STRIDE;

    real4 values[2][K], sums[2][K], v[ROWS][2];
    EACH_HALF(h) EACH_FACTOR(a) sums[h][a] = 0;
    EACH(lane, 0, lanes) {
        FETCH_VALUES;
        FETCH_CELLS(begin);
        EACH_FACTOR(a) SHARE(a) = sum_of(values[0][a] + values[1][a]);
        if (in_turns)
            EACH_HALF(h) EACH_FACTOR(a) SUMS(h, a) = 0;
    }
    add_shares(shares, parts, K, lanes);
    EACH(a, 0, K) short_totals[a] = fmax(sum_of(parts[a]), TINY);
    EACH(series, 0, SERIES) long_totals[series] = 0;

    uint top = begin;
    do {  // PoCL miscompiles barriers in a loop that may be skipped
        const uint place = (top - begin) % HELD;
        if (place == 0) {
            barrier(CLK_LOCAL_MEM_FENCE);
            EACH(i, 0, HELD * QUADS)
                held[i] = top * QUADS + i < min(end, depth) * QUADS ? long_factor[top * QUADS + i] : 0;
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        }
        EACH(lane, 0, lanes) {
            if (in_turns) {
                FETCH_VALUES;
                FETCH_CELLS(top);
            }
            EACH_HALF(h) call_ahead(&CELLS(h, min(top + PREFETCH + lane / 2 % ROWS, padded - 1)));
            EACH_ROW(r) {
                real row[STRIDE];
                real4 q[2];
                divide_row(held + (place + r) * QUADS, v[r], values, row, q);
                EACH_FACTOR(a) {
                    const real4 x = values[0][a], y = values[1][a];
                    SHARE(r * K + a) = q[0].s0 * x.s0 + q[0].s1 * x.s1 + q[0].s2 * x.s2 + q[0].s3 * x.s3
                        + q[1].s0 * y.s0 + q[1].s1 * y.s1 + q[1].s2 * y.s2 + q[1].s3 * y.s3;
                }
            }
        }
        add_shares(shares, parts, SERIES, lanes);
        EACH(series, 0, SERIES) {
            const uint r = series / K, a = series % K;
            if (a < rank && top + r < min(end, depth)) {
                local real *entry = (local real *)held + (place + r) * STRIDE + a;
                const real value = *entry * (sum_of(parts[series]) / short_totals[a]);
                const real kept = value < TINY ? TINY : value;
                ((global real *)long_factor)[(top + r) * STRIDE + a] = *entry = kept;
                long_totals[series] += kept;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(lane, 0, lanes) {
            if (in_turns) {
                FETCH_VALUES;
                FETCH_CELLS(top);
                EACH_HALF(h) EACH_FACTOR(a) sums[h][a] = SUMS(h, a);
            }
            EACH_ROW(r) {
                real row[STRIDE];
                real4 q[2];
                divide_row(held + (place + r) * QUADS, v[r], values, row, q);
                EACH_HALF(h) {
                    v[r][h] = CELLS(h, min(top + ROWS + r, padded - 1));
                    EACH_FACTOR(a) sums[h][a] += row[a] * q[h];
                }
            }
            if (in_turns)
                EACH_HALF(h) EACH_FACTOR(a) SUMS(h, a) = sums[h][a];
        }
    } while ((top += ROWS) < end);

    if (!in_turns)
        EACH(lane, 0, lanes) EACH_HALF(h) EACH_FACTOR(a) SUMS(h, a) = sums[h][a];
    EACH(a, 0, STRIDE) {
        real total = 0;
        EACH_ROW(r) total += a < K ? long_totals[r * K + a] : 0;
        out[a] = total;
    }
}
