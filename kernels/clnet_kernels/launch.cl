// The contract between a kernel and the launcher.
//
// A job is a number of tasks, and one work-group does one task. The launcher cuts a job into short
// launches, so a kernel starts its parameters with TASKS and finds its own task with TASK. The
// work-items share a task through EACH, which is right at any work-group size: with one work-item it is
// a plain loop, and with many, neighbours take neighbouring indices.

#define TASKS const uint first_task
#define TASK (first_task + (uint)get_group_id(0))
#define EACH(i, begin, end) \
    for (uint i = (begin) + (uint)get_local_id(0); i < (end); i += (uint)get_local_size(0))
