// Exact products of rows of whole numbers with other such rows, and the largest of a row's products.
//
// IS_WIDE  0 for shorts whose sums fit an int, and 1 for ints whose sums need a long

#include "launch.cl"

#if IS_WIDE
#define Value int
#define Sum long
#define Values int4
#define IN_VALUES 4
#else
#define Value short
#define Sum int
#define Values short8
#define IN_VALUES 8
#endif

#define BLOCK 4        // a work-item sums a square of this side in registers
#define TILE_ROWS 64   // of a task
#define TILE_COLUMNS 32
#define ACROSS (TILE_COLUMNS / BLOCK)

// What one load reads of a row.
typedef union { Values all; Value each[IN_VALUES]; } Loaded;

// A task is a tile of `products`, which has a row for each row of `a` and a column for each row of `b`.
// Their `length` is a multiple of IN_VALUES.
kernel void products(TASKS, global const Value *restrict a, const uint rows, global const Value *restrict b,
                     const uint columns, const uint length, global Sum *restrict products)
{
    const uint tiles_across = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
    EACH(block, 0, TILE_ROWS / BLOCK * ACROSS) {
        const uint row = TASK / tiles_across * TILE_ROWS + block / ACROSS * BLOCK;
        const uint column = TASK % tiles_across * TILE_COLUMNS + block % ACROSS * BLOCK;
        if (row >= rows || column >= columns)
            continue;

        Sum sums[BLOCK][BLOCK] = {{0}};
        for (uint start = 0; start < length; start += IN_VALUES) {
            Loaded of_a[BLOCK], of_b[BLOCK];
#pragma unroll
            for (uint i = 0; i < BLOCK; i++) {
                of_a[i].all = *(global const Values *)(a + min(row + i, rows - 1) * length + start);
                of_b[i].all = *(global const Values *)(b + min(column + i, columns - 1) * length + start);
            }
#pragma unroll
            for (uint k = 0; k < IN_VALUES; k++)
#pragma unroll
                for (uint i = 0; i < BLOCK * BLOCK; i++)
                    sums[i / BLOCK][i % BLOCK] += (Sum)of_a[i / BLOCK].each[k] * of_b[i % BLOCK].each[k];
        }
#pragma unroll
        for (uint i = 0; i < BLOCK * BLOCK; i++)
            if (row + i / BLOCK < rows && column + i % BLOCK < columns)
                products[(row + i / BLOCK) * columns + column + i % BLOCK] = sums[i / BLOCK][i % BLOCK];
    }
}

#if !IS_WIDE
// A task is a row of `products`. It finds the `count` largest magnitudes and their columns, the first of
// equals first. If the columns run out, the other magnitudes are -1.
kernel void largest_products(TASKS, global const int *restrict products, const uint columns, const uint count,
                             global int *restrict magnitudes, global int *restrict places)
{
    local int largest, first;
    int last = INT_MAX, last_place = -1;
    for (uint found = 0; found < count; found++) {
        if (get_local_id(0) == 0) {
            largest = -1;
            first = INT_MAX;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        int best = -1, best_place = 0;
        EACH(column, 0, columns) {
            const int magnitude = abs(products[TASK * columns + column]);
            if (magnitude > best && (magnitude < last || (magnitude == last && (int)column > last_place))) {
                best = magnitude;
                best_place = column;
            }
        }
        atomic_max(&largest, best);
        barrier(CLK_LOCAL_MEM_FENCE);

        last = largest;
        atomic_min(&first, best == last ? best_place : INT_MAX);
        barrier(CLK_LOCAL_MEM_FENCE);

        last_place = first;
        if (get_local_id(0) == 0) {
            magnitudes[TASK * count + found] = last;
            places[TASK * count + found] = last_place;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
#endif
