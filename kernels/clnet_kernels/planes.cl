// The layout of bit planes: one bit per gene, level and sample, set where the sample lies in the upper
// half of its cell at that level. Bits past the last sample are clear.
//
// GENE_MINOR = 1: [level][word][gene] in 32-bit words, so that a GPU's neighbouring work-items coalesce.
// GENE_MINOR = 0: [gene][level][word] in 64-bit words, so that a CPU finds a gene in a few cache lines.

#ifndef GENE_MINOR
#error "Build this with the macros of ops.Estimator or ops.DevicePlanes."
#endif

// In a table of `genes` rows with `length` entries each: where a gene starts, and the step between entries.
#if GENE_MINOR
typedef uint word;
#define WORD_BITS 32
#define GENE_START(gene, length) (gene)
#define ENTRY_STEP(genes) (genes)
#else
typedef ulong word;
#define WORD_BITS 64
#define GENE_START(gene, length) ((gene) * (length))
#define ENTRY_STEP(genes) 1
#endif

#define WORDS(samples) (((samples) + WORD_BITS - 1) / WORD_BITS)
#define LAST_WORD(samples) (~(word)0 >> (WORDS(samples) * WORD_BITS - (samples)))

// A side of a cell is a node of a binary heap: 1 is the whole range, and 2i and 2i + 1 are the halves of i.
// All ones if `node` takes the lower half `above` levels before its last, so that plane ^ this selects it.
word lower(const uint node, const uint above)
{
    return (word)(node >> above & 1) - 1;
}
