// The MI of every regulator with every target, counted sample by sample. NumPy twin: `Estimator.of_all`.
//
// On bit planes every cut costs a pass over all samples, and more samples bring more cuts. Here one pass
// fills a table that settles the top DEPTH levels, and a deeper cell looks only at its own strip of the
// regulator's ranks. The integers are those of apmi.cl.
#include "counters.cl"
#include "launch.cl"
#include "mi.cl"

#define SELF (-1)
#define SIDE (1 << DEPTH)
#define LEVEL(depth) (((1 << 2 * (depth)) - 1) / 3)  // where a level's cells start in the pyramid
#define PYRAMID (LEVEL(DEPTH) + SIDE * SIDE)
#define STACK (3 * BATCH * (MAX_LEVELS - DEPTH))
#define WALKING (2 * STACK + 18 * BATCH)
#define PITCH(drawn) (((drawn) + 15) / 16 * 16)

// A resample is ranked a stretch of one gene's order to a task. A GPU then works on few genes at a time, and
// their scattered slots stay in its cache. Each of LANES takes a SHARE, which is odd to spread over the banks.
#define STRETCH (LANES * SHARE)
#define STRETCHES(samples) (((samples) + STRETCH - 1) / STRETCH)

// Counts the slots that each stretch has in a resample. draws[sample] is (first slot, copies).
kernel void count_slots(TASKS, global const uint *restrict order, global const uint2 *restrict draws,
                        const uint samples, global uint *restrict slots)
{
    local uint count;
    const uint gene = TASK / STRETCHES(samples), first = TASK % STRETCHES(samples) * STRETCH;
    if (get_local_id(0) == 0)
        count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint own = 0;
    EACH(i, first, min(samples, first + STRETCH)) own += draws[order[gene * samples + i]].y;
    add(&count, own);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        slots[TASK] = count;
}

// Gives each slot its code, from the highest bit down, and the top DEPTH bits of that apart. With `listed`, it
// also lists the slots by rank.
kernel void rank_slots(TASKS, global const uint *restrict order, global const uint2 *restrict draws,
                       const uint samples, global const uint *restrict slots,
                       global const uint *restrict code_of_rank, const uint drawn, global uint *restrict codes,
                       global uchar *restrict tops, global uint *restrict slot_at, const uint listed)
{
    local uint2 own[STRETCH];
    local uint held[LANES], earlier;
    const uint gene = TASK / STRETCHES(samples), stretch = TASK % STRETCHES(samples), first = stretch * STRETCH;
    order += gene * samples, codes += gene * drawn, tops += gene * PITCH(drawn);
    EACH(i, 0, STRETCH) own[i] = first + i < samples ? draws[order[first + i]] : (uint2)0;
    EACH(slot, drawn, stretch ? 0 : PITCH(drawn)) tops[slot] = 0;
    if (get_local_id(0) == 0)
        earlier = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(before, TASK - stretch, TASK) add(&earlier, slots[before]);
    EACH(lane, 0, LANES) {
        uint count = 0;
        for (uint i = 0; i < SHARE; i++)
            count += own[lane * SHARE + i].y;
        held[lane] = count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(lane, 0, LANES) {
        uint rank = earlier;
        for (uint before = 0; before < lane; before++)
            rank += held[before];
        for (uint i = 0; i < SHARE; i++) {
            const uint2 draw = own[lane * SHARE + i];
            for (uint slot = draw.x; slot < draw.x + draw.y; slot++, rank++) {
                codes[slot] = code_of_rank[rank];
                tops[slot] = code_of_rank[rank] >> (32 - DEPTH);
                if (listed)
                    slot_at[gene * drawn + rank] = slot;
            }
        }
    }
}

// Counts four samples, a byte each. Their cells' offsets in bytes are found two at a time.
void count_four(local uint *finest, const uint x, const uint y)
{
#pragma unroll
    for (uint shift = 0; shift < 16; shift += 8) {
        const uint offsets = (x >> shift & 0x00FF00FF) * 4 * SIDE + (y >> shift & 0x00FF00FF) * 4;
        add((local uint *)((local uchar *)finest + (offsets & 0xFFFF)), 1);
        add((local uint *)((local uchar *)finest + (offsets >> 16)), 1);
    }
}

// The quarters of a cell, by its row and column in its level.
Quarters quarters_at(local const uint *pyramid, const uint depth, const uint x, const uint y)
{
    const uint side = 2 << depth;
    local const uint *corner = pyramid + LEVEL(depth + 1) + 2 * (x * side + y);
    return (Quarters){corner[0], corner[1], corner[side], corner[side + 1]};
}

// A cell is cut if it and all that hold it pass the test. The root always is.
uint is_reached(const Estimator e, local const uint *pyramid, uint depth, uint x, uint y)
{
    while (depth && is_cut(e, quarters_at(pyramid, depth, x, y)))
        depth--, x >>= 1, y >>= 1;
    return !depth;
}

// Writes mi[first_row + regulator][target], as apmi does. strips[node] is (first rank, width).
// One task is a pair. Neighbouring tasks share a target and `run` regulators, which the caches then hold.
kernel void apmi_samples(TASKS, global const uchar *restrict regulator_tops,
                         global const uint *restrict slot_at, const uint regulators,
                         global const uchar *restrict target_tops, global const uint *restrict target_codes,
                         const uint targets, ESTIMATOR, global const uint *restrict code_of_rank,
                         global const uint2 *restrict strips, global int *restrict mi, const uint first_row,
                         const uint mirror, const uint run)
{
    local uint room[PYRAMID > WALKING ? PYRAMID : WALKING];
    local ushort roots[SIDE * SIDE / 4];
    local uint listed, height, limbs[4];
    const Estimator e = THE_ESTIMATOR;
    const uint regulator = TASK / run / targets * run + TASK % run, target = TASK / run % targets;
    const uint wanted = regulator < regulators && !(mirror && target <= regulator), pitch = PITCH(samples);
    global const uchar *x_tops = regulator_tops + regulator * pitch, *y_tops = target_tops + target * pitch;

    // The slots that pad a row fall in the first cell, which therefore starts below zero.
    const uint cells = wanted ? SIDE * SIDE : 0;
    EACH(i, 0, cells) room[LEVEL(DEPTH) + i] = i ? 0 : samples - pitch;
    EACH(i, 0, 4) limbs[i] = 0;
    if (get_local_id(0) == 0)
        listed = height = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, 0, wanted ? pitch / 16 : 0) {
        const uint4 x = ((global const uint4 *)x_tops)[i], y = ((global const uint4 *)y_tops)[i];
        count_four(room + LEVEL(DEPTH), x.s0, y.s0);
        count_four(room + LEVEL(DEPTH), x.s1, y.s1);
        count_four(room + LEVEL(DEPTH), x.s2, y.s2);
        count_four(room + LEVEL(DEPTH), x.s3, y.s3);
    }
#pragma unroll
    for (uint depth = DEPTH - 1; depth > 0; depth--) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, 0, cells >> 2 * (DEPTH - depth))
            room[LEVEL(depth) + i] = total(quarters_at(room, depth, i >> depth, i & ((1 << depth) - 1)));
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // A work-item takes a cell of the last level but one, its four children, and the cells that it heads.
    ulong sum = 0;
    EACH(i, 0, cells / 16) {
        uint depth = DEPTH - 2, x = i >> depth, y = i & ((1 << depth) - 1);
        if (is_reached(e, room, depth, x, y)) {
            for (uint child = 0; child < 4; child++) {
                const uint row = 2 * x + (child >> 1), column = 2 * y + (child & 1);
                if (is_cut(e, quarters_at(room, DEPTH - 1, row, column)))
                    roots[atomic_inc(&listed)] = row << 8 | column;
            }
        }
        for (;; depth--, x >>= 1, y >>= 1) {
            if (is_reached(e, room, depth, x, y))
                sum += gain_of(e, 1 << depth | x, 1 << depth | y, quarters_at(room, depth, x, y));
            if (!depth || (x | y) & 1)
                break;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // The pyramid's room now serves the deep cells: a stack, a batch from its top, and the batch's tables.
    local uint *stack = room, *batch = stack + 2 * STACK, *tables = batch + 2 * BATCH;
    uint unwalked = listed, waiting = 0;
    do {  // PoCL miscompiles barriers in a loop that may be skipped
        const uint taken = min(waiting ? waiting : unwalked, (uint)BATCH);
        EACH(i, 0, 2 * taken) {
            batch[i] = waiting ? stack[2 * (waiting - taken) + i]
                               : SIDE / 2 | (roots[unwalked - taken + i / 2] >> (i & 1 ? 0 : 8) & 255);
        }
        EACH(i, 0, 16 * taken) tables[i] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) == 0)
            height = waiting ? waiting - taken : 0;
        unwalked -= waiting ? 0 : taken;
        for (uint b = 0; b < taken; b++) {
            const uint2 strip = strips[batch[2 * b]];
            const uint depth = 31 - clz(batch[2 * b + 1]), path = batch[2 * b + 1] ^ 1 << depth;
            EACH(rank, strip.x, strip.x + strip.y) {
                const uint slot = slot_at[regulator * samples + rank];
                if (y_tops[slot] >> 1 != path >> (depth + 1 - DEPTH))
                    continue;
                const uint x = code_of_rank[rank] >> (30 - depth);
                const uint y = target_codes[target * samples + slot] >> (30 - depth);
                if (y >> 2 == path)
                    add(tables + 16 * b + 4 * (x & 2) + 2 * (y & 2) + 2 * (x & 1) + (y & 1), 1);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(b, 0, taken) {
            const uint x = batch[2 * b], y = batch[2 * b + 1];
            Quarters child[4];
            uint open;
            for (uint i = 0; i < 4; i++) {
                const uint4 counts = vload4(4 * b + i, tables);
                child[i].a = counts.s0, child[i].b = counts.s1, child[i].c = counts.s2, child[i].d = counts.s3;
            }
            sum += cut(e, x, y, child, &open);
            for (uint i = 0; i < 4; i++) {
                if (open >> i & 1)
                    vstore2((uint2)(2 * x + (i >> 1), 2 * y + (i & 1)), atomic_inc(&height), stack);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        waiting = height;
    } while (waiting || unwalked);

    // OpenCL 1.2 has no atomics of 64 bits, so the work-items add their sums 16 bits at a time.
    for (uint i = 0; i < 4 && sum; i++)
        add(limbs + i, (uint)(sum >> 16 * i) & 0xFFFF);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0 && (wanted || (mirror && target == regulator))) {
        const ulong whole = limbs[0] + ((ulong)limbs[1] << 16) + ((ulong)limbs[2] << 32) + ((ulong)limbs[3] << 48);
        const int value = wanted ? rounded_mi(as_long(whole)) : SELF;
        mi[(first_row + regulator) * targets + target] = value;
        if (mirror)
            mi[(first_row + target) * targets + regulator] = value;
    }
}
