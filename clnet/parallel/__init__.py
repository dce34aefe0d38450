"""Sharing a run among devices and MPI ranks. Only rank 0 runs the algorithm; the others run its tasks.

Each device has a worker that runs tasks, which are functions: on the algorithm's own thread if it is alone,
on a thread each if there are several, and pickled through MPI on other ranks. So input is read once, no rank
speaks but the first, and a plugin has no code for MPI.

Start at ``crew``. ``pool`` and ``worker`` are the two ends of a task, and ``scheduler`` gives a faster worker
larger chunks.
"""
