"""Comparing groups of samples: which regulators and genes differ, and which targets drive that.

``study.py`` reads the design, ``linear_model.py`` is limma's model, and ``model.py`` chooses its replicates.
``genes.py`` pools and logs the genes, ``depth.py`` checks cells of unequal depth, and ``comparing.py`` takes
each contrast through those. Only ``permutations.py`` uses the device.
"""
