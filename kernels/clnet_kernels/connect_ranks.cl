// Signed ranks, from the order by size. They are doubled, so that the mean rank of a tie is whole.

#include "connect_sort.cl"

// The first place in [low, high) whose size is at least the bound.
uint first_reaching(global const value *values, global const uint *order, uint low, uint high, value bound) {
    while (low < high) {
        const uint middle = (low + high) / 2;
        if (size_of(values[order[middle]]) < bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// A task is a profile.
kernel void signed_ranks(TASKS, global const value *values, global const uint *order, global int *ranks,
                         uint genes) {
    values += TASK * genes, order += TASK * genes, ranks += TASK * genes;
    uint begin = 0, end = 0;  // of the tie that this work-item last met
    EACH(place, 0, genes) {
        const uint gene = order[place];
        const value size = size_of(values[gene]);
        if (place >= end) {
            const uint least = end;
            begin = place, end = place + 1;
            if (place > least && size_of(values[order[place - 1]]) == size)
                begin = first_reaching(values, order, least, place, size);
            if (end < genes && size_of(values[order[end]]) == size)
                end = first_reaching(values, order, end, genes, size + 1);
        }
        ranks[gene] = (size ? values[gene] & MINUS ? -1 : 1 : 0) * (int)(begin + end + 1);
    }
}
