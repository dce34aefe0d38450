"""Results in an AnnData: ``Result.annotate``, and the file of ``--export h5ad``.

Both take the same steps. ``grouping.py`` follows the plugin's declaration, ``matching.py`` finds cells and
genes, ``placing.py`` aligns the tables, and ``naming.py`` keeps them from replacing anything. ``objects.py``
then adds them to an AnnData, and ``files.py`` to an h5ad. clnet does not depend on anndata.

The file is written last, and then listed in ``run.json``. An h5ad is copied on disk and never changed, and an
AnnData's matrices are not copied in memory unless it is a view. Any other input becomes X, which is float32
if that is exact, and stays sparse. A disk without room for the copy, an AnnData that anndata cannot write,
and another file named ``annotated.h5ad`` in the folder are refused before the run. If ``--gene-annotations``
renames the genes, ``figure_data/gene_names.tsv`` has each one's name in the ``input`` and in the ``result``,
by which they are matched later.
"""
