// The bit planes of some genes within each of many subsets of the samples, ranked afresh in each.
// NumPy twin: clnet_cmi/numpy_backend.py.
//
// The host defines:
//   LEVELS    the estimator's
//   TALLIES   how many are kept in local memory, or 0 to keep them in global memory
//   STAGED    1 if local memory also holds the codes, and as many ranks as tallies
#include "launch.cl"
#include "little_endian.cl"
#include "planes.cl"
#include "transpose.cl"

// A gene's ranks are taken in runs of 32, and so are a subset's members.
#define RUNS(count) (((count) + 31) / 32)
#define CODE_BYTES ((LEVELS + 7) / 8)
#define TOGETHER 8  // the genes for which a work-item keeps a run of members in registers

#if LEVELS <= 8
typedef uchar code;
#elif LEVELS <= 16
typedef ushort code;
#else
typedef uint code;
#endif

#if TALLIES
#define TALLY_SPACE local
#else
#define TALLY_SPACE global
#endif

#if STAGED
#define TABLE_SPACE local
typedef ushort table_rank;
#else
#define TABLE_SPACE global
typedef uint table_rank;
#endif

// Turns order[gene][rank] into sample_at[gene][rank % 32][run] and rank_of[gene][sample]. Both are filled up
// to whole runs, sample_at with the sample after the last. One task is `span` genes.
kernel void lay_out_ranks(TASKS, global const uint *restrict order, const uint genes, const uint samples,
                          global uint *restrict sample_at, global table_rank *restrict rank_of,
                          const uint span)
{
    const uint runs = RUNS(samples);
    for (uint gene = TASK * span; gene < min(genes, (TASK + 1) * span); gene++) {
        EACH(rank, 0, 32 * runs) {
            const uint sample = rank < samples ? order[gene * samples + rank] : rank;
            sample_at[(gene * 32 + rank % 32) * runs + rank / 32] = min(sample, samples);
            rank_of[gene * 32 * runs + sample] = rank;
        }
    }
}

// Marks which ranks of a run are in each subset of a group, by transposing their samples' holders. The
// subsets are taken from number `turn` on, so that neighbouring work-items store to different banks of local
// memory.
__attribute__((always_inline)) void mark_run(global const uint *sample_at, const uint first, const uint runs,
                                             global const uint *holders, const uint first_holder,
                                             const uint abreast, const uint turn, TALLY_SPACE uint *tallies)
{
    Square marks;
    EACH_ROW(i) marks.rows[i] = rotate(holders[first_holder + sample_at[first + i * runs]], -turn);
    transpose(&marks);
    EACH_ROW(i) tallies[2 * ((turn + i) & (abreast - 1))] = marks.rows[i];
}

// One gene's planes for a run of a subset's members, from the deepest level to the first.
__attribute__((always_inline)) void code_run(const uint members[32], TABLE_SPACE const table_rank *rank_of,
                                             const uint first_rank, TALLY_SPACE const uint2 *tallies,
                                             const uint abreast, TABLE_SPACE const code *code_of_rank,
                                             ByteSquares bits[CODE_BYTES])
{
#pragma unroll
    for (uint byte = 0; byte < CODE_BYTES; byte++)
        bits[byte].halves[0] = bits[byte].halves[1] = 0;
    EACH_ROW(i) {
        const uint rank = rank_of[first_rank + members[i]];
        const uint offset = rank / 32 * (8 * abreast);  // in bytes, which spares a GPU an instruction
        const uint2 tally = *(TALLY_SPACE const uint2 *)((TALLY_SPACE const uchar *)tallies + offset);
        const uint found = code_of_rank[tally.y - popcount(tally.x >> rank % 32)];
#pragma unroll
        for (uint byte = 0; byte < CODE_BYTES; byte++)
            bits[byte].rows[i % 8] += (found >> 8 * byte & 255) << i / 8 * 8;
    }
#pragma unroll
    for (uint byte = 0; byte < CODE_BYTES; byte++)
        transpose_bytes(&bits[byte]);
}

// An item is a gene within a subset, gene * subsets + subset, and is a gene to whoever reads the planes.
// The subsets come in groups of `abreast`, a power of two up to 32, and twice:
//   members[slot][subset]   its samples, rising, with the last repeated to fill the planes' words
//   holders[group][sample]  a bit for each subset that has the sample, repeated to fill 32; and then a 0
//
// A task is `span` genes within one group. It first makes a tally for each item and run of ranks: a mark for
// each rank that is in the subset, and the count up to the run's end. A member's new rank is then one
// popcount.
kernel void subset_planes(TASKS, global const uint *restrict sample_at,
                          global const table_rank *restrict rank_of, const uint genes, const uint samples,
                          global const uint *restrict members, global const uint *restrict holders,
                          const uint size, const uint subsets, const uint abreast,
                          global const code *restrict code_of_rank, global uint2 *spare,
                          global word *planes, const uint span)
{
    const uint groups = (subsets + abreast - 1) / abreast, group = TASK % groups, runs = RUNS(samples);
    const uint first_gene = TASK / groups * span, count = min(span, genes - first_gene);
    const uint first_subset = group * abreast, width = min(abreast, subsets - first_subset);
#if TALLIES
    local uint2 tallies[TALLIES];
#else
    global uint2 *const tallies = spare + TASK * span * runs * abreast;
#endif
#if STAGED
    local union {
        uint4 eights[TALLIES / 8];  // NVIDIA's compiler may copy a ushort8 in two halves
        table_rank each[TALLIES];
    } copied;
    local code codes[2 << LEVELS];
    local const table_rank *const ranks = copied.each;
    const uint first_rank = 0;
    EACH(i, 0, count * 4 * runs) copied.eights[i] = ((global const uint4 *)rank_of)[first_gene * 4 * runs + i];
    EACH(i, 0, size) codes[i] = code_of_rank[i];
#else
    global const uint *const ranks = rank_of;
    global const code *const codes = code_of_rank;
    const uint first_rank = first_gene * 32 * runs;
#endif

    EACH(i, 0, count * runs) {
        const uint first = (first_gene + i / runs) * 32 * runs + i % runs;
        TALLY_SPACE uint *const own = (TALLY_SPACE uint *)(tallies + i * abreast);
        mark_run(sample_at, first, runs, holders, group * (samples + 1), abreast, i, own);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    EACH(i, 0, count * width) {
        TALLY_SPACE uint *tally = (TALLY_SPACE uint *)(tallies + i / width * runs * abreast + i % width);
        for (uint run = 0, marked = 0; run < runs; run++, tally += 2 * abreast)
            tally[1] = marked += popcount(tally[0]);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    // A run of members is a word of the planes, or half of a word of 64 bits.
    const uint pieces = WORDS(size) * (WORD_BITS / 32), step = ENTRY_STEP(genes * subsets);
    EACH(i, 0, (count + TOGETHER - 1) / TOGETHER * pieces * width) {
        const uint subset = i % width, piece = i / width % pieces, first = i / width / pieces * TOGETHER;
        const uint filled = 32 * piece < size ? ~0u >> (32 - min(size - 32 * piece, 32u)) : 0;
        uint own[32];
        EACH_ROW(slot) own[slot] = members[(32 * piece + slot) * subsets + first_subset + subset];
#pragma unroll 1
        for (uint gene = first; gene < min(count, first + TOGETHER); gene++) {
            ByteSquares bits[CODE_BYTES];
            code_run(own, ranks, first_rank + gene * 32 * runs, tallies + gene * runs * abreast + subset,
                     abreast, codes, bits);
            const uint item = (first_gene + gene) * subsets + first_subset + subset;
            const uint start = GENE_START(item, LEVELS * pieces) + piece * step;
#pragma unroll
            for (uint bit = 0; bit < LEVELS; bit++) {
                const uint place = start + (LEVELS - 1 - bit) * pieces * step;
                ((global uint *)planes)[place] = bits[bit / 8].rows[bit % 8] & filled;
            }
        }
    }
}
