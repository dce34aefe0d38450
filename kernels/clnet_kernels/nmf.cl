// What the NMF kernels share. V is fitted by the product of two factors, for many runs at once.
//
// Both factors are laid out [run][item][STRIDE], where an item is a gene of W or a sample of H, so one
// kernel serves both halves of an iteration. A half updates the `own` factor's items while the `fixed`
// factor stands still. The fixed factor's items are the depth that the sums run over.
//
// The depth is cut into chunks, and each leaves a row of partial sums: the MOMENTS of the fixed factor,
// then [K][pitch] sums for the own items. nmf_add adds the rows in a fixed order, so there are no float
// atomics, and the work-group size changes no bit.
//
// The host defines:
//   K          the rank, rounded up so that near ranks share a program; the spare columns stay zero
//   FROBENIUS  1 for least squares, 0 for the Kullback-Leibler divergence
//   DOUBLE     1 for float64
//   NVIDIA     1 on NVIDIA's driver
//   LANES      the lanes of a task that sweeps V
//   PANEL      the items that lie side by side in dense V; a pitch is a multiple of it

#include "launch.cl"

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

#if DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define real double
#define TINY DBL_MIN
#define SLIVER 0x1p-400
#else
#define real float
#define TINY FLT_MIN
#define SLIVER 0x1p-64f
#endif
#define real4 JOIN(real, 4)

// OpenCL leaves native_divide's accuracy to the driver. NVIDIA documents 2 ulp for a divisor from 2^-126 to
// 2^126. GUARD keeps it above the first, and the host scales V far below the second.
#if NVIDIA && !DOUBLE
#define DIVIDE native_divide
#else
#define DIVIDE(a, b) ((a) / (b))
#endif

#define QUADS ((K + 3) / 4)
#define STRIDE (4 * QUADS)
#define MOMENTS (FROBENIUS ? K * STRIDE : STRIDE)
#define STEP 8  // the depth of dense V is padded to a multiple of this
#define GROUP 128  // the items of a task that does little for each

#if K <= 128
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED
#endif
#define EACH_FACTOR(a) UNROLLED for (uint a = 0; a < K; a++)
#define EACH_QUAD(q) UNROLLED for (uint q = 0; q < QUADS; q++)

// A cell of WH starts from this instead of zero. Where WH is sound it is lost in the rounding, and where WH
// is zero it keeps the quotient V / WH small enough to be summed.
#define GUARD(v) ((v) * SLIVER + TINY)

// The arguments that follow V in a kernel that sweeps it. `active` lists the runs still going. A block of V
// meets `items` of the own factor's `own_items` from `first_own` on, and likewise `depth` of the fixed one's.
#define SWEEP                                                                                              \
    global const real4 *restrict fixed, global const real4 *restrict own, global real *restrict partials,  \
        global const uint *restrict active, const uint runs, const uint chunks, const uint items,          \
        const uint own_items, const uint first_own, const uint depth, const uint fixed_items,              \
        const uint first_fixed, const real theta, const uint rank
#define FIXED_OF(run) (fixed + ((size_t)(run) * fixed_items + first_fixed) * QUADS)
#define OWN_OF(run) (own + ((size_t)(run) * own_items + first_own) * QUADS)
// One of the columns that the active runs' fixed factors make side by side. Those beyond repeat the last run.
#define COLUMN(c) ((global const real *)FIXED_OF(active[min((c) / K, runs - 1)]) + (c) % K)
#define ROW_OF(at, length) (partials + ((size_t)(at).run * chunks + (at).chunk) * (length))

// A task's work: the lanes from `first` to `end`, for one run and one chunk.
typedef struct {
    uint first, end, run, chunk;
} Place;

uint pitch_of(const uint items)
{
    return (items + PANEL - 1) / PANEL * PANEL;
}

uint steps_of(const uint depth)
{
    return (depth + STEP - 1) / STEP;
}

uint chunk_start(const uint length, const uint chunk, const uint chunks)
{
    return chunk * (length / chunks) + min(chunk, length % chunks);
}

// Runs that read the same piece of V are neighbours, so that the cache serves all but the first.
Place place_of(const uint task, const uint lanes, global const uint *active, const uint runs)
{
    const uint tiles = (lanes + LANES - 1) / LANES, first = task / runs % tiles * LANES;
    const Place at = {first, min(lanes, first + LANES), active[task % runs], task / runs / tiles};
    return at;
}

// A sweep's first tasks find the moments, four to a lane.
uint moment_tasks(const uint runs, const uint chunks)
{
    return (MOMENTS / 4 * runs * chunks + LANES - 1) / LANES;
}

// The fixed factor's Gram matrix for least squares, or else its column sums.
void add_moments(const uint index, global const real4 *fixed, global real *partials,
                 global const uint *active, const uint runs, const uint chunks, const uint items,
                 const uint depth, const uint fixed_items, const uint first_fixed)
{
    const uint lanes = MOMENTS / 4, lane = index % lanes;
    const Place at = {0, lanes, active[index / lanes % runs], index / lanes / runs};
    if (at.chunk >= chunks)
        return;
    global const real4 *rows = FIXED_OF(at.run);
    const uint end = chunk_start(depth, at.chunk + 1, chunks);
    real4 sum = 0;
#pragma unroll 8
    for (uint i = chunk_start(depth, at.chunk, chunks); i < end; i++) {
        const real weight = FROBENIUS ? ((global const real *)rows)[i * STRIDE + lane / QUADS] : 1;
        sum += weight * rows[i * QUADS + lane % QUADS];
    }
    vstore4(sum, lane, ROW_OF(at, MOMENTS + K * pitch_of(items)));
}
#define ADD_MOMENTS(slot)                                                                                \
    add_moments(TASK * LANES + (slot), fixed, partials, active, runs, chunks, items, depth, fixed_items, \
                first_fixed)

real sum_of(const real4 x)
{
    return (x.s0 + x.s1) + (x.s2 + x.s3);
}

// nsNMF fits W S H, where S mixes a share theta of each factor into all. S is symmetric, so it can be
// applied to the own item and to its sums, and the fixed factor needs no smoothed copy.
void load_smoothed(global const real4 *item, const real theta, const uint rank, real4 *values)
{
    real4 total = 0;
    EACH_QUAD(q) total += item[q];
    const real shared = theta * sum_of(total) / rank;
    EACH_QUAD(q) values[q] = (1 - theta) * item[q] + shared;
}
