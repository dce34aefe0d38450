// As much of one kind of work as a device can do. NumPy twins: ceilings.py.
//
// A task has LANES lanes, and each lane works on vectors of WIDTH numbers. The host also defines BITS, 32 or 64, for
// the popcounts; CHAINS, the sums that a lane keeps apart so that none waits for another; and STREAMS and DEPTH.
#include "launch.cl"

#pragma OPENCL FP_CONTRACT ON

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#if WIDTH == 1
#define VECTOR(type) type
#else
#define VECTOR(type) JOIN(type, WIDTH)
#endif
#if BITS == 64
#define WORD ulong
#else
#define WORD uint
#endif
#define UNROLLED _Pragma("unroll")
#define EACH_CHAIN(c) UNROLLED for (uint c = 0; c < CHAINS; c++)
#define AT_A_TIME 16  // steps, so that the loop itself costs next to nothing

// Each lane starts its chains from seeds[chain][lane], takes the steps, and writes their total to totals[task][lane].
#define CHAINED(name, type, STEP)                                                                            \
    kernel void name(TASKS, global const VECTOR(type) *seeds, const uint steps, const type factor,           \
                     const type addend, global VECTOR(type) *totals)                                         \
    {                                                                                                        \
        EACH(lane, 0, LANES) {                                                                               \
            VECTOR(type) x[CHAINS], total = 0;                                                               \
            EACH_CHAIN(c) x[c] = seeds[c * LANES + lane];                                                    \
            for (uint done = 0; done < steps; done += AT_A_TIME) {                                           \
                UNROLLED for (uint step = 0; step < AT_A_TIME; step++) { EACH_CHAIN(c) STEP; }               \
            }                                                                                                \
            EACH_CHAIN(c) total += x[c];                                                                     \
            totals[TASK * LANES + lane] = total;                                                             \
        }                                                                                                    \
    }

// Number by number, since a PoCL that does not know the processor can crash on a built-in for wide vectors.
#define ADD_BITS(value)                                                                    \
    {                                                                                      \
        union { VECTOR(WORD) all; WORD each[WIDTH]; } bits = {value};                      \
        UNROLLED for (uint i = 0; i < WIDTH; i++) bits.each[i] = popcount(bits.each[i]);   \
        value += bits.all;                                                                 \
    }

CHAINED(popcounts, WORD, ADD_BITS(x[c]))
CHAINED(float_multiply_adds, float, x[c] = x[c] * factor + addend)
// Chains go in pairs that add each other, so that a compiler cannot fold several steps into one.
CHAINED(integer_multiply_adds, uint, x[c] = x[c] * factor + x[c ^ 1])

// Task t adds up chunk t % chunks of values[chunk][STREAMS][DEPTH][LANES].
kernel void bytes_read(TASKS, global const VECTOR(uint) *restrict values, const uint chunks, global uint *totals)
{
    local uint total;
    if (get_local_id(0) == 0)
        total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    values += TASK % chunks * (STREAMS * DEPTH * LANES);
    uint own = 0;
    EACH(lane, 0, LANES) {
        union { VECTOR(uint) all; uint each[WIDTH]; } sum = {0};
        for (uint row = 0; row < DEPTH; row++) {
            UNROLLED for (uint stream = 0; stream < STREAMS; stream++)
                sum.all += values[(stream * DEPTH + row) * LANES + lane];
        }
        UNROLLED for (uint i = 0; i < WIDTH; i++) own += sum.each[i];
    }
    atomic_add(&total, own);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        totals[TASK] = total;
}
