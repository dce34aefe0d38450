// Each sample's signature in whole numbers, for the linear model. NumPy twin: clnet_activity/numpy_backend.py.
//
// layers[draw][sample][gene] are floats, or the levels of two draws of RESIDUALS. The whole numbers
// are at most 2^BITS in size. A t value is the same at any scale and origin of the signature.
#pragma OPENCL FP_CONTRACT OFF
#include "launch.cl"

#if RESIDUALS
typedef int given;
#else
typedef float given;
#endif
#define HALF 0x3F000000  // the level of a residual of 0.5
#define MOST_LANES 64  // the work-items that keep a sum

// The normal quantile of a level, on a straight line between two entries of `table`.
int normal_score(const int level, global const int *table)
{
    const int tail = min(level, 2 * HALF - level), at = tail >> STEP_BITS;
    const int size = table[at] - ((table[at] - table[at + 1]) * (tail & (1 << STEP_BITS) - 1) >> STEP_BITS);
    return level < HALF ? -size : size;
}

// Turns a float's bits into an int of the same order, and back.
int in_order(const int bits)
{
    return bits < 0 ? bits ^ 0x7FFFFFFF : bits;
}

// Writes whole[sample][gene], and each sample's sum and sum of squares. One task is a sample.
kernel void whole_signatures(TASKS, global const given *restrict layers, const uint samples, const uint genes,
                             global const int *restrict table, global int *restrict whole,
                             global long2 *restrict moments)
{
    global const given *row = layers + TASK * genes;
    const uint lanes = min((uint)get_local_size(0), (uint)MOST_LANES);
    local long2 parts[MOST_LANES];
#if !RESIDUALS
    local int lowest, highest;
    if (get_local_id(0) == 0)
        lowest = INT_MAX, highest = INT_MIN;
    barrier(CLK_LOCAL_MEM_FENCE);
    int own_low = INT_MAX, own_high = INT_MIN;
    EACH(gene, 0, genes) {
        own_low = min(own_low, in_order(as_int(row[gene])));
        own_high = max(own_high, in_order(as_int(row[gene])));
    }
    atomic_min(&lowest, own_low);
    atomic_max(&highest, own_high);
    barrier(CLK_LOCAL_MEM_FENCE);
    const float low = as_float(in_order(lowest)), high = as_float(in_order(highest));
    const float middle = low * 0.5f + high * 0.5f;
    const int exponent = max(as_int(high - middle), as_int(middle - low)) >> 23 & 0xFF;
    // Up to 2^64, it makes 0 of every number that a device may have flushed to 0.
    const float scale = as_float(min(BITS + 253 - exponent, 127 + 64) << 23);
#endif
    EACH(lane, 0, lanes) {
        long sum = 0, squares = 0;
        for (uint gene = lane; gene < genes; gene += lanes) {
#if RESIDUALS
            const int both = normal_score(row[gene], table) + normal_score(row[samples * genes + gene], table);
            const int value = both >> (MOST_BITS - BITS);
#else
            const int value = convert_int(rint((row[gene] - middle) * scale));
#endif
            whole[TASK * genes + gene] = value;
            sum += value;
            squares += (long)value * value;
        }
        parts[lane] = (long2)(sum, squares);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        long2 total = 0;
        for (uint lane = 0; lane < lanes; lane++)
            total += parts[lane];
        moments[TASK] = total;
    }
}
