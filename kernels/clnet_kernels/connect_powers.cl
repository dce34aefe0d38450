// What the reference null needs of a set's terms: the sums of their first four powers.

#include "launch.cl"

// The host defines LANES, the partial sums that a task keeps.

#define POWERS 4

// A task is a row of terms. They are shifted left until the largest has 31 bits, and each product drops 31
// bits. A row's answer is that shift and then the sums.
kernel void power_sums(TASKS, global const int *terms, uint genes, global long *answers) {
    local uint top;
    local long of_lane[POWERS][LANES];
    terms += TASK * genes, answers += TASK * (1 + POWERS);
    if (!get_local_id(0)) top = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint own = 0;
    EACH(gene, 0, genes) own = max(own, abs(terms[gene]));
    atomic_max(&top, own);
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint shift = clz(top) - 1;
    EACH(lane, 0, LANES) {
        long first = 0, second = 0, third = 0, fourth = 0;
        for (uint gene = lane; gene < genes; gene += LANES) {
            const int x = terms[gene] * (1 << shift), square = (long)x * x >> 31;
            first += x, second += square;
            third += (long)square * x >> 31, fourth += (long)square * square >> 31;
        }
        of_lane[0][lane] = first, of_lane[1][lane] = second;
        of_lane[2][lane] = third, of_lane[3][lane] = fourth;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(power, 0, POWERS) {
        long sum = 0;
        for (uint lane = 0; lane < LANES; lane++) sum += of_lane[power][lane];
        answers[1 + power] = sum;
    }
    if (!get_local_id(0)) answers[0] = shift;
}
