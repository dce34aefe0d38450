// From each gene's sorted order to the bit planes of one resample. NumPy twin: clnet/ops/planes.py.
#include "launch.cl"
#include "planes.cl"
#include "vectors.cl"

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

// Writes a piece of each plane, from `length` slots. Level 0 is a code's highest bit.
__attribute__((always_inline)) void pack_piece(global const uint *slots, const uint length, const uint step,
                                               const uint levels, const uint shift, global word *plane,
                                               const uint plane_step)
{
#define CODE(i) (int)slots[(size_t)(i < length ? i : length - 1) * step]
    const int16 first = SIXTEEN(CODE, 0), second = SIXTEEN(CODE, 16);
    for (int bit = 1 << (levels - 1); bit; bit >>= 1, plane += plane_step) {
        const word piece = bits_of((first & bit) != 0, (second & bit) != 0) & low_bits(length);
        *plane = shift ? *plane | piece << shift : piece;
    }
}

// Turns codes into planes. One task is one word of `span` genes.
kernel void pack_planes(TASKS, global const uint *restrict codes, global word *restrict planes,
                        const uint genes, const uint drawn, const uint levels, const uint span)
{
    const uint words = WORDS(drawn), step = ENTRY_STEP(genes);
    const uint w = TASK % words, first = TASK / words * span;
    EACH(gene, first, min(genes, first + span)) {
        global word *plane = planes + GENE_START(gene, levels * words) + w * step;
        for (uint slot = w * WORD_BITS; slot < min(drawn, (w + 1) * WORD_BITS); slot += 32) {
            global const uint *slots = codes + GENE_START(gene, drawn + 1) + slot * step;
            if (slot + 32 <= drawn)
                pack_piece(slots, 32, step, levels, slot % WORD_BITS, plane, words * step);
            else
                pack_piece(slots, drawn - slot, step, levels, slot % WORD_BITS, plane, words * step);
        }
    }
}
