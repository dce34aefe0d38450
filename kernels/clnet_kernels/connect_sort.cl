// Each profile's genes in order: by rising size if BY_SIZE, or else by falling value. Ties keep their order.
// The two kernels give the same answer. A task is a profile, and `spare` is as large as `order`.

#include "launch.cl"
#include "connect_values.cl"

#ifndef BY_SIZE
#define BY_SIZE 0
#endif
// The host defines TILE, a power of two.

#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)
#define PASSES ((VALUE_BITS + DIGIT_BITS - 1) / DIGIT_BITS)

value key_of(value x) {
    if (BY_SIZE) return size_of(x);
    return x > MINUS ? x : MINUS - 1 - size_of(x);  // -0 is 0
}

// For a CPU: a radix sort, by one work-item.
kernel void sort_by_digits(TASKS, global const value *values, global uint *order, global uint *spare,
                           uint genes) {
    if (get_local_id(0)) return;
    values += TASK * genes, order += TASK * genes, spare += TASK * genes;
    global uint *from = PASSES % 2 ? spare : order, *to = PASSES % 2 ? order : spare;
    for (uint pass = 0; pass < PASSES; pass++) {
        const uint shift = pass * DIGIT_BITS;
        uint starts[DIGITS];
        for (uint digit = 0; digit < DIGITS; digit++) starts[digit] = 0;
        for (uint gene = 0; gene < genes; gene++) starts[(key_of(values[gene]) >> shift) % DIGITS]++;
        for (uint digit = 0, before = 0; digit < DIGITS; digit++) {
            const uint count = starts[digit];
            starts[digit] = before;
            before += count;
        }
        for (uint place = 0; place < genes; place++) {
            const uint gene = pass ? from[place] : place;
            to[starts[(key_of(values[gene]) >> shift) % DIGITS]++] = gene;
        }
        global uint *const done = to;
        to = from, from = done;
    }
}

// A bitonic sort of the tile's keys and, for ties, of their genes.
void sort_tile(local value *keys, local ushort *members) {
    for (uint run = 2; run <= TILE; run *= 2) {
        for (uint gap = run / 2; gap; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            EACH(pair, 0, TILE / 2) {
                const uint i = 2 * pair - (pair & (gap - 1)), j = i + gap;
                const value a = keys[i], b = keys[j];
                const ushort of_a = members[i], of_b = members[j];
                if ((a > b || (a == b && of_a > of_b)) == !(i & run))
                    keys[i] = b, keys[j] = a, members[i] = of_b, members[j] = of_a;
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// For a GPU: tiles are sorted in local memory, and a gene's place is the sum of its places in every tile.
kernel void sort_by_tiles(TASKS, global const value *values, global uint *order, global uint *spare,
                          uint genes, global value *tiled_keys, global uint *tiled_genes) {
    local value keys[TILE];
    local ushort members[TILE];
    const uint row = TASK * genes;
    values += row, order += row, spare += row, tiled_keys += row, tiled_genes += row;
    const value beyond = ~(value)0;  // no finite value has this key

    for (uint start = 0; start < genes; start += TILE) {
        EACH(i, 0, TILE) keys[i] = start + i < genes ? key_of(values[start + i]) : beyond, members[i] = i;
        sort_tile(keys, members);
        EACH(i, 0, min((uint)TILE, genes - start)) {
            tiled_keys[start + i] = keys[i], tiled_genes[start + i] = start + members[i];
            spare[start + i] = i;
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
    for (uint start = 0; start < genes; start += TILE) {
        EACH(i, 0, TILE) keys[i] = start + i < genes ? tiled_keys[start + i] : beyond;
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, 0, genes) {
            if (i / TILE == start / TILE) continue;
            const value bound = tiled_keys[i] + (i > start);  // an earlier tile's ties come first
            uint below = 0;
            for (uint step = TILE / 2; step; step /= 2) below += keys[below + step - 1] < bound ? step : 0;
            spare[i] += below + (keys[below] < bound);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    EACH(i, 0, genes) order[spare[i]] = tiled_genes[i];
}

// The first place in [low, high) whose key is at least the bound.
uint first_from(global const value *values, global const uint *order, uint low, uint high, value bound) {
    while (low < high) {
        const uint middle = (low + high) / 2;
        if (key_of(values[order[middle]]) < bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Where the tie that holds a place begins and ends. `last` is the tie of an earlier place, or 0.
uint2 tie_at(global const value *values, global const uint *order, uint genes, uint place, uint2 last) {
    if (place < last.y) return last;
    const value key = key_of(values[order[place]]);
    uint2 tie = (uint2)(place, place + 1);
    if (place > last.y && key_of(values[order[place - 1]]) == key)
        tie.x = first_from(values, order, last.y, place, key);
    if (tie.y < genes && key_of(values[order[tie.y]]) == key)
        tie.y = first_from(values, order, tie.y, genes, key + 1);
    return tie;
}
