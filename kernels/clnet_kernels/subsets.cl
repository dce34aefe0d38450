// The bit planes of some genes within each of many subsets of the samples, ranked afresh in each.
// NumPy twin: clnet_cmi/numpy_backend.py.
#include "launch.cl"
#include "planes.cl"

// The host defines LEVELS, the estimator's.

// Turns order[gene][rank] into the layout of planes.cl, and into its inverse. One task is `span` genes.
kernel void lay_out_ranks(TASKS, global const uint *restrict order, const uint genes, const uint samples,
                          global uint *restrict sample_at, global uint *restrict rank_of, const uint span)
{
    const uint step = ENTRY_STEP(genes);
    EACH(gene, TASK * span, min(genes, (TASK + 1) * span)) {
        for (uint rank = 0; rank < samples; rank++) {
            const uint sample = order[gene * samples + rank];
            sample_at[GENE_START(gene, samples) + rank * step] = sample;
            rank_of[GENE_START(gene, samples) + sample * step] = rank;
        }
    }
}

// An item is a gene within a subset, subset * genes + gene, and is a gene to whoever reads the planes.
// A subset comes twice: as its `size` samples in `members`, and as a bit for each sample in `masks`.
//
// A work-item first marks which of the gene's ranks are in the subset, 32 to a tally, each with the count
// before it. A member's new rank is then one popcount. One task is `span` items.
kernel void subset_planes(TASKS, global const uint *restrict sample_at, global const uint *restrict rank_of,
                          const uint genes, const uint samples, global const uint *restrict members,
                          global const uint *restrict masks, const uint size, const uint items,
                          global const uint *restrict code_of_rank, global uint2 *restrict tallies,
                          global word *restrict planes, const uint span)
{
    const uint mask_words = (samples + 31) / 32, words = WORDS(size);
    const uint gene_step = ENTRY_STEP(genes), item_step = ENTRY_STEP(items);
    EACH(item, TASK * span, min(items, (TASK + 1) * span)) {
        const uint subset = item / genes, gene = item - subset * genes;
        global const uint *sorted = sample_at + GENE_START(gene, samples);
        global const uint *ranks = rank_of + GENE_START(gene, samples);
        global const uint *mask = masks + subset * mask_words, *member = members + subset * size;
        global uint2 *tally = tallies + GENE_START(item, mask_words);

        for (uint w = 0, before = 0; w < mask_words; w++) {
            const uint bits = min(32u, samples - 32 * w);
            uint marks = 0;
            for (uint bit = 0; bit < bits; bit++) {
                const uint sample = sorted[(32 * w + bit) * gene_step];
                marks |= (mask[sample >> 5] >> (sample & 31) & 1) << bit;
            }
            tally[w * item_step] = (uint2)(marks, before);
            before += popcount(marks);
        }

        for (uint w = 0; w < words; w++) {
            word packed[LEVELS] = {0};
            for (uint bit = min((uint)WORD_BITS, size - w * WORD_BITS); bit-- > 0;) {
                const uint rank = ranks[member[w * WORD_BITS + bit] * gene_step];
                const uint2 around = tally[(rank >> 5) * item_step];
                const uint code = code_of_rank[around.y + popcount(around.x & ((1u << (rank & 31)) - 1))];
#pragma unroll
                for (uint level = 0; level < LEVELS; level++)
                    packed[level] = 2 * packed[level] + (code >> (LEVELS - 1 - level) & 1);
            }
#pragma unroll
            for (uint level = 0; level < LEVELS; level++)
                planes[GENE_START(item, LEVELS * words) + (level * words + w) * item_step] = packed[level];
        }
    }
}
