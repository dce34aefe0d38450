// Signed ranks, from the order by size. They are doubled, so that the mean rank of a tie is whole.

#include "connect_sort.cl"

// A task is a profile.
kernel void signed_ranks(TASKS, global const value *values, global const uint *order, global int *ranks,
                         uint genes) {
    values += TASK * genes, order += TASK * genes, ranks += TASK * genes;
    uint2 tie = 0;
    EACH(place, 0, genes) {
        const uint gene = order[place];
        tie = tie_at(values, order, genes, place, tie);
        ranks[gene] = (size_of(values[gene]) ? values[gene] & MINUS ? -1 : 1 : 0) * (int)(tie.x + tie.y + 1);
    }
}
