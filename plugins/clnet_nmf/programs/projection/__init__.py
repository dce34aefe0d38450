"""``--project``: the usages of new cells, on programs that clnet or cNMF found before.

``reference`` reads the programs, ``genes`` matches them, ``scales`` weighs the genes, and ``cells`` goes
through the new cells by blocks, on the host. Old and new cells share the last fit, in ``programs.usage``. So
with saved scales and no batches, a cell's usages do not depend on the other cells. A table in units of sd
gets the first of the refits instead, which differs most when the new cells are all of one type.

The batches are the annotation of the same name as in the original run, or that of ``--batch``. A batch that
fits the shared spectra clearly better than its saved ones gets those, since two studies may both have a batch
called 1. Beyond the blocks, memory grows only by each cell's name, annotations and usages.
"""
