// The data processing inequality: an edge goes if some third gene, its witness, is joined more strongly to
// both of its ends. NumPy twin: clnet_aracne/numpy_backend.py.
//
// A tile holds mi[regulator][gene] for every regulator and one block of genes. MI is only read here, so
// every edge is judged on the unpruned graph. The host defines TOLERANCE_BITS, and:
//   BLOCK    how many marks of each regulator are pruned before the next columns are begun
//   LEADING  how many of a regulator's strongest neighbours are tried on a whole mark of edges at once
//   STRIDE   how many neighbours an edge that outlives them tries at a step, so that their reads overlap
#include "counters.cl"
#include "launch.cl"
#include "marks.cl"

#define GRADES 256

// A coarse logarithm, eight grades to a doubling, that never falls as MI grows.
uint grade(const int mi)
{
    const uint shift = 28 - clz((uint)mi | 8);
    return 8 * shift + (mi >> shift);
}

// The least MI with the grade of `mi`.
int grade_floor(const int mi)
{
    const uint shift = 28 - clz((uint)mi | 8);
    return mi >> shift << shift;
}

// Both of a witness's edges must exceed this.
int bar_of(const int mi, const uint factor)
{
    return (int)min((ulong)(uint)mi * factor >> TOLERANCE_BITS, (ulong)INT_MAX);
}

// Lists each regulator's neighbours in a tile as (MI, column), by falling grade: a counting sort, which is
// all the order that an early stop needs. One task is one regulator.
kernel void list_neighbours(TASKS, global const int *restrict mi, global const uint *restrict passing,
                            const uint columns, global int2 *restrict neighbours, global uint *restrict degrees)
{
    local uint place[GRADES];
    global const int *row = mi + TASK * columns;
    passing += TASK * MARKS(columns);
    EACH(g, 0, GRADES) place[g] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(mark, 0, MARKS(columns)) {
        EACH_MARKED(column, bit, mark, passing[mark]) add(&place[grade(row[column])], 1);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        uint stronger = 0;
        for (int g = GRADES - 1; g >= 0; g--) {
            const uint count = place[g];
            place[g] = stronger;
            stronger += count;
        }
        degrees[TASK] = stronger;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(mark, 0, MARKS(columns)) {
        EACH_MARKED(column, bit, mark, passing[mark])
            neighbours[TASK * columns + add(&place[grade(row[column])], 1)] = (int2)(row[column], column);
    }
}

// The bits of the edges in a run for which one of the LEADING neighbours is a witness.
__attribute__((always_inline)) uint witnessed(global const int *mi, const uint length, global const int2 *list,
                                              global const int *far, const uint witness_step, const uint factor)
{
#if APART > 1  // the vectors would take too many of a GPU's registers
    uint bits = 0;
    for (uint i = 0; i < length; i++) {
        int support = 0;
#pragma unroll
        for (uint w = 0; w < LEADING; w++)
            support = max(support, min(list[w].x, (far + list[w].y * witness_step)[(size_t)i * APART]));
        bits |= (uint)(support > bar_of(mi[(size_t)i * APART], factor)) << i;
    }
    return bits;
#else
#define OWN(i) mi[IN_RUN(i)]
#define BAR(i) bar_of(OWN(i), factor)
#define FAR(i) other_ends[IN_RUN(i)]
    const bool strict = factor == 1 << TOLERANCE_BITS;
    const int16 bars[2] = {strict ? SIXTEEN(OWN, 0) : SIXTEEN(BAR, 0), strict ? SIXTEEN(OWN, 16) : SIXTEEN(BAR, 16)};
    int16 found[2] = {(int16)0, (int16)0};
#pragma unroll
    for (uint w = 0; w < LEADING; w++) {
        global const int *other_ends = far + list[w].y * witness_step;
        found[0] |= (SIXTEEN(FAR, 0) > bars[0]) & (list[w].x > bars[0]);
        found[1] |= (SIXTEEN(FAR, 16) > bars[1]) & (list[w].x > bars[1]);
    }
    return bits_of(found[0], found[1]);
#endif
}

// Whether a neighbour from `next` on is a witness.
bool has_witness(const int bar, global const int2 *list, uint next, const uint degree,
                 global const int *other_end, const uint witness_step)
{
    for (const int stop = grade_floor(bar); next < degree && list[next].x >= stop; next += STRIDE) {
        int support = 0;
#pragma unroll
        for (uint w = 0; w < STRIDE; w++) {
            const int2 near = list[min(next + w, degree - 1)];
            support = max(support, min(near.x, other_end[near.y * witness_step]));
        }
        if (support > bar)
            return true;
    }
    return false;
}

// Clears an edge's bit where one of the regulator's listed neighbours is a witness. The MI of the edge's
// other end with neighbour w is far[far_start + column * column_step + w * witness_step].
// One task is `span` marks. They go by blocks of columns, so that the witnesses' rows stay in the cache.
kernel void prune(TASKS, global const int *mi, global uint *restrict kept, const uint regulators,
                  const uint columns, global const int2 *restrict neighbours,
                  global const uint *restrict degrees, const uint list_length, global const int *far,
                  const uint far_start, const uint column_step, const uint witness_step, const uint factor,
                  const uint span)
{
    far += far_start;
    const uint blocks = (MARKS(columns) + BLOCK - 1) / BLOCK;
    EACH(i, TASK * span, min(blocks * regulators * BLOCK, (TASK + 1) * span)) {
        const uint regulator = i / BLOCK % regulators, mark = i / BLOCK / regulators * BLOCK + i % BLOCK;
        const uint at = regulator * MARKS(columns) + mark, degree = degrees[regulator];
        uint edges = mark < MARKS(columns) ? kept[at] : 0, tried = 0;
        if (!edges)
            continue;
        global const int *row = mi + regulator * columns;
        global const int2 *list = neighbours + regulator * list_length;
        if (column_step == 1 && degree >= LEADING) {
            const uint length = length_of(mark, columns), first = FIRST_OF(mark);
            edges &= length == 32 ? ~witnessed(row + first, 32, list, far + first, witness_step, factor)
                                  : ~witnessed(row + first, length, list, far + first, witness_step, factor);
            tried = LEADING;
        }
        EACH_MARKED(column, bit, mark, edges) {
            const int bar = bar_of(row[column], factor);
            if (has_witness(bar, list, tried, degree, far + column * column_step, witness_step))
                edges ^= bit;
        }
        kept[at] = edges;
    }
}
