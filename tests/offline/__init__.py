"""Compiling the kernels for GPUs that are not in this machine.

``jobs`` run the real host code on a ``dry`` engine, which notes the programs that it asks for. ``compilers``
builds those for a target, and reads what each kernel takes.
"""
