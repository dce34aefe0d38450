// Conditional mutual information I(X; Y | Z) by adaptive partitioning of the cube of ranks.
// NumPy twin: clnet_cmi/numpy_cmi.py, which also explains the sum.
#include "launch.cl"
#include "planes.cl"

// MAX_LEVELS is among the macros of ops.Estimator.
#define LEAST_TO_CUT 16

// A cell's samples by the halves that they lie in, and the same for its shadows on two faces of the cube.
typedef struct {
    uint xyz[8], xz[4], yz[4];
} Counts;

typedef struct {
    uint x, y, z;
} Cell;

Counts count_octants(global const word *x, global const word *y, global const word *z, const uint step,
                     const uint samples, const Cell cell)
{
    const uint depth = 31 - clz(cell.x), words = WORDS(samples), plane = words * step;
    Counts counts = {{0}, {0}, {0}};
    for (uint w = 0; w < words; w++, x += step, y += step, z += step) {
        word in_x = ~(word)0, in_y = ~(word)0, in_z = w + 1 == words ? LAST_WORD(samples) : ~(word)0;
        for (uint level = 0; level < depth; level++) {
            in_x &= x[level * plane] ^ lower(cell.x, depth - 1 - level);
            in_y &= y[level * plane] ^ lower(cell.y, depth - 1 - level);
            in_z &= z[level * plane] ^ lower(cell.z, depth - 1 - level);
        }
        const word xs[2] = {in_x & ~x[depth * plane], in_x & x[depth * plane]};
        const word ys[2] = {in_y & ~y[depth * plane], in_y & y[depth * plane]};
        const word zs[2] = {in_z & ~z[depth * plane], in_z & z[depth * plane]};
#pragma unroll
        for (uint i = 0; i < 8; i++)
            counts.xyz[i] += popcount(xs[i >> 2] & ys[i >> 1 & 1] & zs[i & 1]);
#pragma unroll
        for (uint i = 0; i < 4; i++) {
            counts.xz[i] += popcount(xs[i >> 1] & zs[i & 1]);
            counts.yz[i] += popcount(ys[i >> 1] & zs[i & 1]);
        }
    }
    return counts;
}

long leaf_term(global const long *logs, const uint k, const uint kz, const uint kxz, const uint kyz)
{
    return k * (logs[k] + logs[kz] - logs[kxz] - logs[kyz]);
}

// Writes each triplet's sum over `divisor`, rounded toward 0. One task is `span` triplets.
kernel void conditional_mi(TASKS, global const word *restrict planes, const uint genes, const uint samples,
                           const uint levels, global const uint *restrict widths,
                           global const long *restrict logs, const uint divisor,
                           global const uint *restrict x_genes, global const uint *restrict y_genes,
                           global const uint *restrict z_genes, const uint count, global int *restrict cmi,
                           const uint span)
{
    EACH(t, TASK * span, min(count, (TASK + 1) * span)) {
        global const word *x = planes + GENE_START(x_genes[t], levels * WORDS(samples));
        global const word *y = planes + GENE_START(y_genes[t], levels * WORDS(samples));
        global const word *z = planes + GENE_START(z_genes[t], levels * WORDS(samples));
        Cell stack[7 * MAX_LEVELS];
        stack[0] = (Cell){1, 1, 1};
        long sum = 0;
        for (uint waiting = 1; waiting;) {
            const Cell cell = stack[--waiting];
            const Counts c = count_octants(x, y, z, ENTRY_STEP(genes), samples, cell);
            ulong k = 0, squares = 0;
#pragma unroll
            for (uint i = 0; i < 8; i++)
                k += c.xyz[i], squares += (ulong)c.xyz[i] * c.xyz[i];
            if ((cell.x > 1) & (1000 * (8 * squares - k * k) <= 14067 * k))
                continue;

            sum -= leaf_term(logs, (uint)k, widths[cell.z], c.xz[0] + c.xz[1] + c.xz[2] + c.xz[3],
                             c.yz[0] + c.yz[1] + c.yz[2] + c.yz[3]);
#pragma unroll
            for (uint i = 0; i < 8; i++) {
                const Cell child = {2 * cell.x + (i >> 2), 2 * cell.y + (i >> 1 & 1), 2 * cell.z + (i & 1)};
                sum += leaf_term(logs, c.xyz[i], widths[child.z], c.xz[(i >> 2) * 2 + (i & 1)], c.yz[i & 3]);
                if (c.xyz[i] >= LEAST_TO_CUT)
                    stack[waiting++] = child;
            }
        }
        cmi[t] = (int)(sum / (long)divisor);
    }
}
