"""Results in an AnnData: ``Result.annotate``, and the file of ``--export h5ad``.

Both take the same steps. ``grouping.py`` follows the plugin's declaration, ``matching.py`` finds cells and
genes, ``placing.py`` aligns the tables, and ``naming.py`` keeps them from replacing anything. ``objects.py``
then adds them to an AnnData, and ``files.py`` to an h5ad. clnet does not depend on anndata.
"""
