// The Monte Carlo null. Every set meets the same random queries, so a work-group makes a query once, in local
// memory, and scores it against a tile of sets whose ranks for one gene lie side by side.

#include "launch.cl"

// A tile has LANES * WIDTH sets, and a work-item takes a lane.
#ifndef LANES
#define LANES 1
#endif
#ifndef WIDTH
#define WIDTH 1
#endif
// The host defines LONG_SUMS, if a sum can pass 32 bits; DRAWS, those of a task; PIECE, the genes of a query that
// are taken at a time, a multiple of 8; and STRIP, the genes of a task of tile_sets.

#define SETS (LANES * WIDTH)

#if LONG_SUMS
typedef long strength;
#else
typedef int strength;
#endif

// A lane's sums, in parts that are added at once. PoCL 5 does not make vectors of a loop.
#if WIDTH >= 16 && !LONG_SUMS
#define PART 16
typedef int16 part, rank_part;
#else
#define PART 1
typedef strength part;
typedef int rank_part;
#endif
typedef union {
    part parts[WIDTH / PART];
    strength each[WIDTH];
} Sums;

// A task is a strip of genes in one tile.
kernel void tile_sets(TASKS, global const int *sums, uint sets, uint genes, global int *tiles) {
    const uint strips = (genes + STRIP - 1) / STRIP, tile = TASK / strips, first = TASK % strips * STRIP;
    EACH(i, first * SETS, min(first + STRIP, genes) * SETS) {
        const uint set = tile * SETS + i % SETS;
        tiles[tile * SETS * genes + i] = set < sets ? sums[set * genes + i / SETS] : 0;
    }
}

// Philox4x64-10 (Salmon et al. 2011), as in NumPy, whose first counter is 1.
void philox(ulong counter, ulong key, ulong *words) {
    const ulong first = 0xD2E7470EE14C6C93, second = 0xCA5A826395121157;
    ulong a = counter + 1, b = 0, c = 0, d = 0, other_key = 0;
    for (uint round = 0; round < 10; round++) {
        const ulong next_a = mul_hi(second, c) ^ b ^ key, next_c = mul_hi(first, a) ^ d ^ other_key;
        b = second * c, d = first * a, a = next_a, c = next_c;
        key += 0x9E3779B97F4A7C15, other_key += 0xBB67AE8584CAA73B;
    }
    words[0] = a, words[1] = b, words[2] = c, words[3] = d;
}

// Each 32 random bits choose a gene and, by the lowest, a sign. A draw takes whole counters.
void pick(local int2 *picks, uint draw, uint start, uint count, global const int *weights, uint size,
          uint genes, ulong key) {
    EACH(eight, 0, (count + 7) / 8) {
        ulong words[4];
        philox((ulong)draw * ((size + 7) / 8) + start / 8 + eight, key, words);
        for (uint i = 0; i < 8; i++) {
            const uint bits = words[i / 2] >> (i % 2 * 32), place = 8 * eight + i;
            const int weight = place < count ? weights[start + place] : 0;
            picks[place] = (int2)((int)((ulong)bits * genes >> 32) * SETS, bits & 1 ? -weight : weight);
        }
    }
}

// A task is DRAWS draws against one tile. The queries all have these weights, and `limits` are the sizes of
// their strengths, by query and set. `hits` counts the draws that reach them.
kernel void count_hits(TASKS, global const int *tiles, uint sets, uint genes, global const int *weights,
                       uint size, uint draws, ulong key, global const long *limits, uint queries,
                       global uint *hits) {
    local int2 picks[PIECE];
    const uint runs = (draws - 1) / DRAWS + 1, tile = TASK / runs, first = TASK % runs * DRAWS;
    const uint drawn = min((uint)DRAWS, draws - first);
    for (uint base = 0; base < LANES; base += get_local_size(0)) {
        const uint lane = base + get_local_id(0);
        global const int *const own = tiles + tile * SETS * genes + min(lane, LANES - 1u) * WIDTH;
        strength sizes[DRAWS][WIDTH];
        for (uint draw = 0; draw < drawn; draw++) {
            Sums sums;
            for (uint k = 0; k < WIDTH / PART; k++) sums.parts[k] = 0;
            for (uint start = 0; start < size; start += PIECE) {
                const uint count = min((uint)PIECE, size - start);
                barrier(CLK_LOCAL_MEM_FENCE);
                pick(picks, first + draw, start, count, weights, size, genes, key);
                barrier(CLK_LOCAL_MEM_FENCE);
                for (uint i = 0; i < count; i++) {
                    const int2 picked = picks[i];
                    global const rank_part *const ranks = (global const rank_part *)(own + picked.x);
#if PART > 1
#pragma unroll
#endif
                    for (uint k = 0; k < WIDTH / PART; k++) sums.parts[k] += (strength)picked.y * ranks[k];
                }
            }
            for (uint k = 0; k < WIDTH; k++) sizes[draw][k] = abs(sums.each[k]);
        }
        const uint first_set = tile * SETS + lane * WIDTH;
        const uint width = lane < LANES && first_set < sets ? min((uint)WIDTH, sets - first_set) : 0;
        for (uint query = 0; query < queries; query++) {
            for (uint k = 0; k < width; k++) {
                const uint pair = query * sets + first_set + k;
                const strength limit = limits[pair];
                uint count = 0;
                for (uint draw = 0; draw < drawn; draw++) count += sizes[draw][k] >= limit;
                if (count) atomic_add(hits + pair, count);
            }
        }
    }
}
