// Scores that walk down a sorted profile and act at each gene of a list. No list is ever sorted: a bit for
// each gene and list says which lists a step concerns. The sums are in fixed point, scaled for each list.

#include "connect_sort.cl"

#define WEIGHTED_ES 0
#define PLAIN_ES 1
#define KS 2
#define XSUM 3

// The host defines WALK, as one of those; ITEMS, those of a task; and LISTS and STEPS.
// A work-item follows LISTS lists, and looks STEPS genes ahead. Their product is at most 64.

#define HAS_WEIGHTS (WALK == WEIGHTED_ES || WALK == XSUM)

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

// A task is a profile and ITEMS work-items' lists. List l is the members from starts[l], and is bit l of each
// gene's words in `listed`. An answer is a numerator and a denominator; for XSum, a sum and its power of two.
// A list scores 0 if none of its genes has changed, wherever the file's order puts them.
kernel void walk(TASKS, global const value *values, global const uint *order, uint profiles, uint genes,
                 global const uint *starts, global const uint *members, global const uint *listed, uint lists,
                 uint extremes, global long2 *by_list) {
    const uint items = (lists + LISTS - 1) / LISTS, groups = (items + ITEMS - 1) / ITEMS;
    const uint profile = TASK / groups, first_item = TASK % groups * ITEMS;
    values += profile * genes, order += profile * genes;
    EACH(item, first_item, min(first_item + ITEMS, items)) {
        const uint first = item * LISTS, count = min((uint)LISTS, lists - first);
        global const uint *const words = listed + first / 32 * genes;
        uint size[LISTS], met[LISTS], unit[LISTS];
        long total[LISTS], sum[LISTS], peak[LISTS];
        bool changed[LISTS];
        for (uint l = 0; l < count; l++) {
            const uint begin = starts[first + l], end = starts[first + l + 1];
            value top = 0;
            for (uint i = begin; (HAS_WEIGHTS || !top) && i < end; i++)
                top = max(top, size_of(values[members[i]]));
            size[l] = end - begin, met[l] = 0, sum[l] = 0, peak[l] = 0, changed[l] = top;
            unit[l] = exponent_of(top) + 34 - clz(size[l]) + (WALK == XSUM ? 0 : 32 - clz(genes));
            long weights = 0;
            for (uint i = begin; WALK == WEIGHTED_ES && i < end; i++)
                weights += fixed(values[members[i]], unit[l]);
            total[l] = WALK == WEIGHTED_ES ? weights : size[l];
        }
        for (uint start = 0; start < genes; start += STEPS) {
            if (WALK == XSUM && start >= extremes && start + STEPS + extremes <= genes) continue;
            ulong hits = 0;
            for (uint step = 0; step < STEPS; step++) {
                const uint word = words[order[min(start + step, genes - 1)]];
                const ulong own = word >> first % 32 & ((1ul << LISTS) - 1);
                hits |= start + step < genes ? own << step * LISTS : 0;
            }
            for (; hits; hits &= hits - 1) {
                const uint bit = popcount(~hits & (hits - 1)), place = start + bit / LISTS, l = bit % LISTS;
                const value x = HAS_WEIGHTS ? values[order[place]] : 0;
                const long weight = HAS_WEIGHTS ? fixed(x, unit[l]) : 1;
                if (WALK == XSUM) {
                    if (place < extremes || place >= genes - extremes)
                        peak[l] += x & MINUS ? -weight : weight;
                    continue;
                }
                const long others = WALK == KS ? genes : max(genes - size[l], 1u);
                const long before = sum[l] * others - (WALK == KS ? place + 1 : place - met[l]) * total[l];
                peak[l] = farther(farther(peak[l], before), before + weight * others);
                sum[l] += weight, met[l]++;
            }
        }
        for (uint l = 0; l < count; l++) {
            const long others = WALK == KS ? genes : max(genes - size[l], 1u);
            const long power = (long)unit[l] - (WIDE ? 1023 : 127) - 63;
            const long scale = WALK == XSUM ? power : total[l] * others;
            by_list[(first + l) * profiles + profile] = (long2)(changed[l] ? peak[l] : 0, scale);
        }
    }
}
