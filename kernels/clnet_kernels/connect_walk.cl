// Scores that walk down a sorted profile and act at each gene of a list. No list is ever sorted: for a span
// of places at a time, the work-items mark which of them each list has, and then each list goes from mark to
// mark. The sums are in fixed point, scaled for each list.

#include "connect_sort.cl"

#define WEIGHTED_ES 0
#define PLAIN_ES 1
#define KS 2
#define XSUM 3

// The host defines WALK, as one of those; LISTS, those of a task; and SPAN_WORDS, at most 32, the words of
// marks that cover a span.

#define LIST_WORDS ((LISTS + 31) / 32)
#define HAS_WEIGHTS (WALK == WEIGHTED_ES || WALK == XSUM)

uint lowest_bit(uint bits) { return popcount(~bits & (bits - 1)); }

uint exponent_of(value x) { return max((uint)(size_of(x) >> FRACTION_BITS), 1u); }

// The size of x, rounded down to units of which the exponent `unit` has 2^63 or more.
long fixed(value x, uint unit) {
    const ulong leading = size_of(x) >> FRACTION_BITS ? 1ul << 63 : 0;
    const uint shift = unit - exponent_of(x);
    return shift < 64 ? ((ulong)x << (64 - FRACTION_BITS) >> 1 | leading) >> shift : 0;
}

long farther(long peak, long height) {
    const long a = abs(peak), b = abs(height);
    if (WALK == KS && a == b) return min(peak, height);
    return b > a ? height : peak;
}

// How far a list has come. Its running sum is `sum` over `total`, less the share of the others passed.
typedef struct {
    long total, sum, peak;
    uint size, met, unit, changed;
} progress;

progress begin_list(global const value *values, uint genes, global const uint *members, uint size) {
    value top = 0;
    for (uint i = 0; (HAS_WEIGHTS || !top) && i < size; i++) top = max(top, size_of(values[members[i]]));
    const uint unit = exponent_of(top) + 34 - clz(size) + (WALK == XSUM ? 0 : 32 - clz(genes));
    long weights = 0;
    for (uint i = 0; WALK == WEIGHTED_ES && i < size; i++) weights += fixed(values[members[i]], unit);
    const progress list = {WALK == WEIGHTED_ES ? weights : size, 0, 0, size, 0, unit, top != 0};
    return list;
}

long others_of(progress list, uint genes) { return WALK == KS ? genes : max(genes - list.size, 1u); }

// Takes a list past one of its own genes, which has this place and value.
progress step_list(progress list, uint genes, uint place, value x) {
    const long weight = HAS_WEIGHTS ? fixed(x, list.unit) : 1, others = others_of(list, genes);
    if (WALK == XSUM) {
        list.peak += x & MINUS ? -weight : weight;
        return list;
    }
    const long before = list.sum * others - (WALK == KS ? place + 1 : place - list.met) * list.total;
    list.peak = farther(farther(list.peak, before), before + weight * others);
    list.sum += weight, list.met++;
    return list;
}

// A task is a profile and a group of LISTS lists. List l is the members from starts[l]. `listed` has, for
// each group and gene, LIST_WORDS words with a bit for each list of the group that has the gene.
// An answer is a numerator and a denominator; for XSum, a sum and its power of two. A list scores 0 if none
// of its genes has changed, wherever the file's order puts them.
kernel void walk(TASKS, global const value *values, global const uint *order, uint profiles, uint genes,
                 global const uint *starts, global const uint *members, global const uint *listed, uint lists,
                 uint extremes, global long2 *by_list) {
    local uint marks[SPAN_WORDS][LISTS];
    local progress of_list[LISTS];
    const uint groups = (lists + LISTS - 1) / LISTS, profile = TASK / groups, first = TASK % groups * LISTS;
    const uint count = min((uint)LISTS, lists - first);
    values += profile * genes, order += profile * genes, starts += first;
    listed += TASK % groups * genes * LIST_WORDS;
    EACH(l, 0, count) {
        of_list[l] = begin_list(values, genes, members + starts[l], starts[l + 1] - starts[l]);
        for (uint word = 0; word < SPAN_WORDS; word++) marks[word][l] = 0;
    }
    for (uint start = 0; start < genes; start += 32 * SPAN_WORDS) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(place, start, min(start + 32 * SPAN_WORDS, genes)) {
            if (WALK == XSUM && place >= extremes && place < genes - extremes) continue;
            global const uint *const words = listed + order[place] * LIST_WORDS;
            for (uint word = 0; 32 * word < count; word++) {
                for (uint bits = words[word]; bits; bits &= bits - 1) {
                    local uint *const mark = &marks[(place - start) / 32][32 * word + lowest_bit(bits)];
                    if (get_local_size(0) == 1)
                        *mark |= 1u << place % 32;
                    else
                        atomic_or(mark, 1u << place % 32);
                }
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(l, 0, count) {
            progress list = of_list[l];
            uint marked = 0;  // a bit for each word that has a mark
            for (uint word = 0; word < SPAN_WORDS; word++) marked |= (uint)(marks[word][l] != 0) << word;
            while (marked) {
                const uint word = lowest_bit(marked), bits = marks[word][l];
                const uint place = start + 32 * word + lowest_bit(bits);
                list = step_list(list, genes, place, HAS_WEIGHTS ? values[order[place]] : 0);
                marks[word][l] = bits & (bits - 1);
                marked &= bits & (bits - 1) ? marked : marked - 1;
            }
            of_list[l] = list;
        }
    }
    EACH(l, 0, count) {
        const progress list = of_list[l];
        const long power = (long)list.unit - (WIDE ? 1023 : 127) - 63;
        const long scale = WALK == XSUM ? power : list.total * others_of(list, genes);
        by_list[(first + l) * profiles + profile] = (long2)(list.changed ? list.peak : 0, scale);
    }
}
