// A profile's values are never floats here, only their bits: 32 of them, or 64 if WIDE. So the order and the
// sums are exact on any device, with or without doubles.

#if WIDE
typedef ulong value;
#define VALUE_BITS 64
#define FRACTION_BITS 52
#else
typedef uint value;
#define VALUE_BITS 32
#define FRACTION_BITS 23
#endif

#define MINUS ((value)1 << (VALUE_BITS - 1))

value size_of(value x) { return x & ~MINUS; }
