// Wrong on purpose, to show that the Oclgrind check notices.
#include "launch.cl"

kernel void race(TASKS, global uint *out)
{
    out[0] = TASK;
}

kernel void overrun(TASKS, global uint *out)
{
    out[TASK + 3] = 1;
}
