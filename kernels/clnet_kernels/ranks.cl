// From each gene's sorted order to the bit planes of one resample. NumPy twin: clnet/ops/planes.py.
#include "launch.cl"
#include "planes.cl"

// Gives every drawn sample the code of its rank. Ranks are a running count along the sorted order.
// draws[sample] is (first slot, copies). A sample that was not drawn has the spare slot `drawn`, which
// saves a branch that a CPU cannot predict. One task is `span` genes.
kernel void rank_codes(TASKS, global const uint *restrict order, global const uint2 *restrict draws,
                       global const uint *restrict code_of_rank, global uint *restrict codes,
                       const uint genes, const uint samples, const uint drawn, const uint span)
{
    const uint step = ENTRY_STEP(genes);
    EACH(gene, TASK * span, min(genes, (TASK + 1) * span)) {
        global const uint *sorted = order + GENE_START(gene, samples);
        global uint *slots = codes + GENE_START(gene, drawn + 1);
        uint rank = 0;
        for (uint i = 0; i < samples; i++) {
            const uint2 draw = draws[sorted[i * step]];
            slots[draw.x * step] = code_of_rank[rank];
            for (uint copy = 1; copy < draw.y; copy++)
                slots[(draw.x + copy) * step] = code_of_rank[rank + copy];
            rank += draw.y;
        }
    }
}

// Turns codes into planes; level 0 is a code's highest bit. One task is one word of `span` genes.
kernel void pack_planes(TASKS, global const uint *restrict codes, global word *restrict planes,
                        const uint genes, const uint drawn, const uint levels, const uint span)
{
    const uint words = WORDS(drawn), step = ENTRY_STEP(genes);
    const uint w = TASK % words, first = TASK / words * span;
    const uint bits = min((uint)WORD_BITS, drawn - w * WORD_BITS);
    EACH(gene, first, min(genes, first + span)) {
        global const uint *slots = codes + GENE_START(gene, drawn + 1) + w * WORD_BITS * step;
        for (uint level = 0; level < levels; level++) {
            word packed = 0;
            for (uint bit = 0; bit < bits; bit++)
                packed |= (word)(slots[bit * step] >> (levels - 1 - level) & 1) << bit;
            planes[GENE_START(gene, levels * words) + (level * words + w) * step] = packed;
        }
    }
}
