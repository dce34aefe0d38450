// NVIDIA's matrix units, and a plain imitation of them, with which any device runs the same kernels.
//
// The 32 lanes of a warp multiply together, each with its share of the operands. Lane 4g + t has:
//   of the left operand, 16 rows by 8 words     (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)
//   of the right operand, 8 words by 8 columns  (t, g), (t + 4, g)
//   of the sums, 16 rows by 8 columns           (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1)
// A word is one TF32 number, or two halves or bfloat16 numbers, the first in the low bits. The units cut off
// their sums instead of rounding them, so a kernel sums only a few products there, and adds those up itself.
//
// The rows are own items. A strip is 16 of them, in such an order that a lane has neighbours: rows g and
// g + 8 are items 2g and 2g + 1. Of two strips that share a panel, strip s has items 4g + 2s and 4g + 2s + 1.
//
// The host also defines:
//   PTX   1 for the matrix units. With 0, a work-item plays whole warps, with all their lanes' registers.
//   SIZE  with PTX, the work-group size of the kernel that multiplies. It is at least 32. If it has fewer
//         whole warps than a task, they take turns.

#include "nmf.cl"

#define WARP 32
#define INLINE __attribute__((always_inline))

#if PTX
#define HELD 1
#define WARPS_AT_ONCE (SIZE / WARP)
#define IN_WHOLE_WARP (SIZE % WARP == 0 || OWN_WARP < WARPS_AT_ONCE)
#define OWN_WARP ((uint)get_local_id(0) / WARP)
#define FIRST_LANE ((uint)get_local_id(0) % WARP)
#define IN_REGISTERS _Pragma("unroll")
#else
#define HELD WARP
#define WARPS_AT_ONCE ((uint)get_local_size(0))
#define IN_WHOLE_WARP true
#define OWN_WARP ((uint)get_local_id(0))
#define FIRST_LANE 0
#define IN_REGISTERS _Pragma("nounroll")
#endif

// A register is an array of HELD values, and EACH_LANE gives the place in it as `held`.
#define EACH_LANE IN_REGISTERS for (uint held = 0, lane = FIRST_LANE; held < HELD; held++, lane++)
#define EACH_BELOW(i, count) IN_REGISTERS for (uint i = 0; i < (count); i++)

#define LEADING_BITS 0xFFFFE000  // a float's sign, its exponent, and the 11 bits that TF32 and half have

// Rounds to those bits.
INLINE float shortened(const float x)
{
    return as_float((as_uint(x) + 0x1000) & LEADING_BITS);
}

#if PTX
#define PACK(type)                                                                       \
    uint word;                                                                           \
    asm("cvt.rn." type "x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));     \
    return word;

INLINE uint two_halves(const float first, const float second) { PACK("f16") }
INLINE uint two_bfloats(const float first, const float second) { PACK("bf16") }

#define MULTIPLY(shape, type)                                                                          \
    float c0 = sums->s0, c1 = sums->s1, c2 = sums->s2, c3 = sums->s3;                                  \
    const uint4 a = *left;                                                                             \
    const uint2 b = *right;                                                                            \
    asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "                       \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                     \
                 : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)                                              \
                 : "r"(a.s0), "r"(a.s1), "r"(a.s2), "r"(a.s3), "r"(b.s0), "r"(b.s1));                  \
    *sums = (float4)(c0, c1, c2, c3);

INLINE void add_tf32(float4 *sums, const uint4 *left, const uint2 *right) { MULTIPLY("m16n8k8", "tf32") }
INLINE void add_halves(float4 *sums, const uint4 *left, const uint2 *right) { MULTIPLY("m16n8k16", "f16") }
INLINE void add_bfloats(float4 *sums, const uint4 *left, const uint2 *right) { MULTIPLY("m16n8k16", "bf16") }
#else
// The bits of a half that is not infinite. Its exponent is a float's, less 112.
uint half_bits(const float x)
{
    const uint size = fabs(x) < 0x1p-14f ? (uint)rint(fabs(x) * 0x1p24f)
                                         : (as_uint(shortened(fabs(x))) >> 13) - (112 << 10);
    return (as_uint(x) >> 16 & 0x8000) | (size & 0x7FFF);
}

uint two_halves(const float first, const float second)
{
    return half_bits(first) | half_bits(second) << 16;
}

uint two_bfloats(const float first, const float second)
{
    return (as_uint(first) + 0x8000) >> 16 | ((as_uint(second) + 0x8000) & 0xFFFF0000);
}

enum Format { TF32, HALVES, BFLOATS };

float4 values_of_halves(const uint4 bits)
{
    const float4 size = select(as_float4(((bits & 0x7FFF) + (112 << 10)) << 13),
                               convert_float4(bits & 0x3FF) * 0x1p-24f, (bits & 0x7C00) == 0);
    return as_float4(as_uint4(size) | (bits & 0x8000) << 16);
}

// The `second` number in each of four words, or the first.
float4 numbers_in(const uint4 words, const enum Format format, const bool second)
{
    if (format == TF32)
        return as_float4(words & LEADING_BITS);
    const uint4 bits = second ? words >> 16 : words & 0xFFFF;
    return format == HALVES ? values_of_halves(bits) : as_float4(bits << 16);
}

// Adds as the units do: each term is cut off 25 bits below the largest, and the sum at float's 24.
float4 cut_sum(const float4 *terms, const uint count)
{
    uint4 largest = 1 << 23;
    for (uint i = 0; i < count; i++)
        largest = max(largest, as_uint4(terms[i]) & 0x7F800000);
    uint4 sum = 0;  // which may wrap around: a term that is not finite converts to any number
    for (uint i = 0; i < count; i++)
        sum += as_uint4(convert_int4(terms[i] * as_float4((254 << 23) - largest) * 0x1p25f));
    const float4 finite = convert_float4_rtz(as_int4(sum)) * 0x1p-25f * as_float4(largest);
    return largest == 0x7F800000 ? (float4)NAN : finite;
}

__attribute__((noinline)) void imitate(float4 *sums, const uint4 *left, const uint2 *right,
                                       const enum Format format)
{
    const uint count = format == TF32 ? 4 : 8;  // the numbers of four lanes, in a word of each
    float4 rows[8][8], columns[4][8], terms[17];
    for (uint i = 0; i < count; i++) {
        for (uint g = 0; g < 8; g++)
            rows[g][i] = numbers_in(left[4 * g + i % 4], format, i >= 4);
        for (uint t = 0; t < 4; t++)
            columns[t][i] =
                numbers_in((uint4)(right[8 * t + i % 4], right[8 * t + 4 + i % 4]), format, i >= 4);
    }
    for (uint lane = 0; lane < WARP; lane++) {
        for (uint i = 0; i < count; i++) {
            terms[2 * i] = rows[lane / 4][i].s0011 * columns[lane % 4][i].s0202;
            terms[2 * i + 1] = rows[lane / 4][i].s2233 * columns[lane % 4][i].s1313;
        }
        terms[2 * count] = sums[lane];
        sums[lane] = cut_sum(terms, 2 * count + 1);
    }
}

#define add_tf32(sums, left, right) imitate(sums, left, right, TF32)
#define add_halves(sums, left, right) imitate(sums, left, right, HALVES)
#define add_bfloats(sums, left, right) imitate(sums, left, right, BFLOATS)
#endif
