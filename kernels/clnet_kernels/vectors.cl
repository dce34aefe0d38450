// Thirty-two values as two vectors. They are spelled out because PoCL 5 does not vectorise a work-item's loop,
// and use no built-in function, since a PoCL that does not know the processor can crash on one for wide vectors.

// The vector of value(first) to value(first + 15).
#define SIXTEEN(value, first)                                                                      \
    (int16)(FOUR(value, first), FOUR(value, first + 4), FOUR(value, first + 8), FOUR(value, first + 12))
#define FOUR(value, first) value((first)), value((first + 1)), value((first + 2)), value((first + 3))
#define POWER_OF_TWO(i) (1 << i)

// A bit for each of 32 comparisons.
__attribute__((always_inline)) uint bits_of(const int16 first, const int16 second)
{
    const int16 all = (first & SIXTEEN(POWER_OF_TWO, 0)) | (second & SIXTEEN(POWER_OF_TWO, 0) << 16);
    const int8 eight = all.lo | all.hi;
    const int4 four = eight.lo | eight.hi;
    const int2 two = four.lo | four.hi;
    return two.x | two.y;
}

// The lowest `count` bits, from 1 to 32 of them.
uint low_bits(const uint count)
{
    return ~0u >> (32 - count);
}
