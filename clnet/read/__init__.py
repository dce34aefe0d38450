"""Opening a file and reading it. Start at ``matrix.load``, which calls the other modules in turn.

1. Open: ``source``, ``compression`` and ``text`` give bytes or lines, read once and within ``limits``.
2. Recognise: ``detect`` chooses the reader, which may be a plugin's.
3. Read: ``formats``, ``hdf5`` and for text ``table`` give a ``RawMatrix``, the values and labels as the file
   has them.
4. Label and clean: ``labelling``, ``measures`` and ``cleaning`` make that a ``Matrix``.

A reader knows nothing of transposing, missing values or repeats, and speaks only through its ``Log``. Another
library's reader is called inside ``Log.decoding``. A checkpoint is keyed on its inputs' bytes, so a step that
reads them otherwise than a release did must be among the corrections in ``log``.

``Matrix.held`` is an array, an ``OnDisk`` (dense) or a ``SparseOnDisk``. Choosing and merging genes and
samples wrap the last, and apply to each block as it is read; only ``--duplicates max-mean`` and
``max-variance`` load it. Any merging loads an ``OnDisk``. ``Matrix.storage`` loads the values once, so only
code that must not load uses ``held``. A run holds float32 as it is given, and shares the caller's memory.
``Matrix.values``, ``blocks`` and ``sparse`` widen it when an algorithm asks.
"""
