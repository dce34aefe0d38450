// Sets of values as bits, so that a pass over MI has no branch for a CPU to mispredict.
//
// A mark is 32 bits that stand for 32 values, which lie APART. That is 1 on a CPU, where a mark is a few
// vectors, and 32 on a GPU, where neighbouring work-items then read neighbouring values.
#include "vectors.cl"

#define MARKS(values) (((values) + 32 * APART - 1) / (32 * APART) * APART)
#define FIRST_OF(mark) ((mark) / APART * (32 * APART) + (mark) % APART)

// Runs the statement that follows for each `place` whose bit is set, and gives it that `bit`.
#define EACH_MARKED(place, bit, mark, bits)                                                              \
    for (uint left = (bits), bit, place;                                                                 \
         left && (bit = left & -left, place = FIRST_OF(mark) + (31 - clz(bit)) * APART, 1); left ^= bit)

// How many of a mark's values there are, among `count` in all.
uint length_of(const uint mark, const uint count)
{
    return min((count + APART - 1 - min(count, FIRST_OF(mark))) / APART, 32u);
}

// Where a mark's i-th value lies, in a function that has its `length`. A short mark repeats its last.
#define IN_RUN(i) (size_t)(i < length ? i : length - 1) * APART

__attribute__((always_inline)) uint mark_run(global const int *values, const uint length, const int least)
{
#define VALUE(i) values[IN_RUN(i)]
    return bits_of(SIXTEEN(VALUE, 0) >= least, SIXTEEN(VALUE, 16) >= least) & low_bits(length);
}

// The bits of the values that are at least `least`. A whole mark is read as whole vectors.
uint reaching(global const int *values, const uint count, const uint mark, const int least)
{
    const uint length = length_of(mark, count);
    values += FIRST_OF(mark);
    return length == 32 ? mark_run(values, 32, least) : length ? mark_run(values, length, least) : 0;
}
