// The data processing inequality: an edge goes if some third gene, its witness, is joined more strongly to
// both of its ends. NumPy twin: clnet_aracne/numpy_backend.py.
//
// A tile holds mi[regulator][gene] for every regulator and one block of genes. MI is only read here, so
// every edge is judged on the unpruned graph.
#include "launch.cl"

#ifndef TOLERANCE_BITS
#define TOLERANCE_BITS 20
#endif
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

// Lists each regulator's neighbours in a tile as (MI, column), by falling grade: a counting sort, which is
// all the order that an early stop needs. One task is one regulator.
kernel void list_neighbours(TASKS, global const int *restrict mi, const uint columns, const int threshold,
                            global int2 *restrict neighbours, global uint *restrict degrees)
{
    local uint place[GRADES];
    global const int *row = mi + TASK * columns;
    EACH(g, 0, GRADES) place[g] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(column, 0, columns) {
        if (row[column] >= threshold)
            atomic_inc(&place[grade(row[column])]);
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
    EACH(column, 0, columns) {
        const int value = row[column];
        if (value >= threshold)
            neighbours[TASK * columns + atomic_inc(&place[grade(value)])] = (int2)(value, column);
    }
}

// Clears kept[regulator][column] where one of the regulator's listed neighbours is a witness. Both of the
// witness's edges must exceed MI * factor / 2^TOLERANCE_BITS. The MI of the edge's other end with
// neighbour w is far[far_start + column * column_step + w * witness_step].
// One task is one regulator by `span` columns.
kernel void prune(TASKS, global const int *mi, global uchar *restrict kept, const uint regulators,
                  const uint columns, global const int2 *restrict neighbours,
                  global const uint *restrict degrees, const uint list_length, global const int *far,
                  const uint far_start, const uint column_step, const uint witness_step, const uint factor,
                  const uint span)
{
    const uint regulator = TASK % regulators, first = TASK / regulators * span;
    const uint degree = degrees[regulator];
    global const int2 *list = neighbours + regulator * list_length;
    EACH(column, first, min(columns, first + span)) {
        const uint edge = regulator * columns + column;
        if (!kept[edge])
            continue;
        const int bar = (int)min((ulong)mi[edge] * factor >> TOLERANCE_BITS, (ulong)INT_MAX);
        const int stop = grade_floor(bar);
        global const int *other_end = far + far_start + column * column_step;
        for (uint i = 0; i < degree; i++) {
            const int2 near = list[i];
            if (near.x < stop)
                break;
            if (near.x > bar && other_end[near.y * witness_step] > bar) {
                kept[edge] = 0;
                break;
            }
        }
    }
}
