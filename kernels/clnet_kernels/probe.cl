// The smallest job that proves a driver can compile, link and run.
#include "launch.cl"

kernel void probe(TASKS, global uint *bits, const uint count)
{
    EACH(i, 0, count) bits[i] = popcount(i + TASK);
}
