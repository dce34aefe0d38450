// Each profile's genes in `order`, and their `keys` in that order: by rising size if BY_SIZE, or else by
// falling value. Ties keep their order. A CPU and a GPU sort in different ways, with the same answer.

#include "launch.cl"
#include "connect_values.cl"

#ifndef BY_SIZE
#define BY_SIZE 0
#endif
// The host defines BUCKETS, the most of a sample sort, a power of two; and STRIP, the genes of a strip.

// In a kernel that scatters, a task is a strip of one profile. Few profiles are then in work at one time, and
// they stay in a GPU's cache.
#define STRIPS(genes) (((genes) + STRIP - 1) / STRIP)
#define PROFILE(genes) (TASK / STRIPS(genes))
#define EACH_IN_STRIP(i, genes) \
    EACH(i, TASK % STRIPS(genes) * STRIP, min((TASK % STRIPS(genes) + 1) * STRIP, genes))

#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)
#define PASSES ((VALUE_BITS + DIGIT_BITS - 1) / DIGIT_BITS)

value key_of(value x) {
    if (BY_SIZE) return size_of(x);
    return x > MINUS ? x : MINUS - 1 - size_of(x);  // -0 is 0
}

// The value that has this key, unless BY_SIZE.
value value_of(value key) { return key > MINUS ? key : MINUS - 1 - key; }

// For a CPU: a radix sort, by one work-item. A task is a profile, and `spare` is as large as `order`.
kernel void sort_by_digits(TASKS, global const value *values, global uint *order, global value *keys,
                           global uint *spare, uint genes) {
    if (get_local_id(0)) return;
    values += TASK * genes, order += TASK * genes, keys += TASK * genes, spare += TASK * genes;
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
            const value key = key_of(values[gene]);
            const uint slot = starts[(key >> shift) % DIGITS]++;
            to[slot] = gene;
            if (pass == PASSES - 1) keys[slot] = key;
        }
        global uint *const done = to;
        to = from, from = done;
    }
}

// An entry is a key and then a tag, which rises with the gene. So no two of a profile's entries tie.
#if WIDE
typedef ulong2 entry;
entry entry_of(value key, uint tag) { return (ulong2)(key, tag); }
value key_in(entry e) { return e.x; }
uint tag_of(entry e) { return e.y; }
bool precedes(entry a, entry b) { return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y)); }
#else
typedef ulong entry;
entry entry_of(value key, uint tag) { return (ulong)key << 32 | tag; }
value key_in(entry e) { return e >> 32; }
uint tag_of(entry e) { return e; }
bool precedes(entry a, entry b) { return a < b; }
#endif

// A bitonic sort of `count` entries, a power of two.
void sort_sample(local entry *sample, uint count) {
    for (uint run = 2; run <= count; run *= 2) {
        for (uint gap = run / 2; gap; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            EACH(pair, 0, count / 2) {
                const uint i = 2 * pair - (pair & (gap - 1)), j = i + gap;
                const entry a = sample[i], b = sample[j];
                if (precedes(b, a) == !(i & run)) sample[i] = b, sample[j] = a;
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Adds to each of `count` numbers, a power of two, all those before it.
void accumulate(local uint *numbers, uint count) {
    for (uint gap = 1; gap < count; gap *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(pair, 0, count / 2) {
            const uint within = pair & (gap - 1), middle = 2 * (pair - within) + gap;
            numbers[middle + within] += numbers[middle - 1];
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// For a GPU, a sample sort in three kernels. A sample of the genes bounds 2^depth buckets, which are small
// whatever the values and their ties. There are from 2 to BUCKETS, no more than genes, and few enough for
// their product with the genes to fit 32 bits.
//
// A task is a profile. Each gene's slot is its number within its bucket, and then `depth` bits for the
// bucket. `starts` gets where each bucket starts, and where the last ends. `spare` has an entry for each
// gene.
kernel void choose_buckets(TASKS, global const value *restrict values, uint genes, uint depth,
                           global uint *slots, global uint *starts, global entry *spare) {
    local entry bounds[BUCKETS];
    local uint counts[BUCKETS];
    const uint buckets = 1 << depth;
    values += TASK * genes, slots += TASK * genes, spare += TASK * genes, starts += TASK * (buckets + 1);

    EACH(i, 0, buckets) {  // one from each stretch of genes, at an irregular offset
        const uint gene = (i * genes + mul_hi(i * i * 0x9E3779B1u, genes)) >> depth;
        bounds[i] = entry_of(key_of(values[gene]), gene);
        counts[i] = 0;
    }
    sort_sample(bounds, buckets);
    // The bounds become a binary heap, since a search by halves would meet in one bank of local memory.
    EACH(i, 0, buckets) spare[i] = bounds[i];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    EACH(node, 1, buckets) bounds[node] = spare[((2 * node + 1) << (clz(node) + depth - 32)) - buckets - 1];
    barrier(CLK_LOCAL_MEM_FENCE);

    EACH(gene, 0, genes) {
        const entry own = entry_of(key_of(values[gene]), gene);
        uint node = 1;
        for (uint level = 0; level < depth; level++) node = 2 * node + precedes(bounds[node], own);
        slots[gene] = atomic_inc(&counts[node - buckets]) << depth | (node - buckets);
    }
    accumulate(counts, buckets);
    EACH(i, 0, buckets + 1) starts[i] = i ? counts[i - 1] : 0;
}

// A task is a strip of genes. It puts their entries in their slots. A tag is the gene, and then `depth` bits
// for the bucket.
kernel void fill_buckets(TASKS, global const value *restrict values, uint genes, uint depth,
                         global const uint *restrict slots, global const uint *restrict starts,
                         global entry *restrict entries) {
    const uint buckets = 1 << depth, profile = PROFILE(genes), row = profile * genes;
    EACH_IN_STRIP(gene, genes) {
        const uint slot = slots[row + gene], bucket = slot & (buckets - 1);
        const uint place = starts[profile * (buckets + 1) + bucket] + (slot >> depth);
        entries[row + place] = entry_of(key_of(values[row + gene]), gene << depth | bucket);
    }
}

// A task is a strip of entries. A gene's place is its bucket's start, plus the bucket's genes that precede
// it.
kernel void sort_buckets(TASKS, global const entry *restrict entries, uint genes, uint depth,
                         global const uint *restrict starts, global uint *restrict order,
                         global value *restrict keys) {
    const uint buckets = 1 << depth, profile = PROFILE(genes), row = profile * genes;
    EACH_IN_STRIP(i, genes) {
        const entry own = entries[row + i];
        const uint bucket = profile * (buckets + 1) + (tag_of(own) & (buckets - 1));
        uint place = row + starts[bucket];
        global const entry *const others = entries + place;
        const uint count = starts[bucket + 1] - starts[bucket];
#pragma unroll 4
        for (uint other = 0; other < count; other++) place += precedes(others[other], own);
        order[place] = tag_of(own) >> depth, keys[place] = key_in(own);
    }
}

// The first place in [low, high) whose key is at least the bound.
uint first_from(global const value *keys, uint low, uint high, value bound) {
    while (low < high) {
        const uint middle = (low + high) / 2;
        if (keys[middle] < bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Where the tie that holds a place begins and ends. `last` is the tie of an earlier place, or 0.
uint2 tie_at(global const value *keys, uint genes, uint place, uint2 last) {
    if (place < last.y) return last;
    const value key = keys[place];
    uint2 tie = (uint2)(place, place + 1);
    if (place > last.y && keys[place - 1] == key) tie.x = first_from(keys, last.y, place, key);
    if (tie.y < genes && keys[tie.y] == key) tie.y = first_from(keys, tie.y, genes, key + 1);
    return tie;
}
