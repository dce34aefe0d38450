"""Building blocks for algorithms. The names in ``__all__`` are public."""

from clnet.ops.conditions import annotation_texts, meeting
from clnet.ops.device_ranks import DeviceRanks
from clnet.ops.estimator import Estimator
from clnet.ops.factors import SharedFactors
from clnet.ops.genes import check_samples, drop_constant_genes
from clnet.ops.planes import DevicePlanes, bit_planes
from clnet.ops.preparation.device_expression import DeviceExpression
from clnet.ops.preparation.selection import annotation_of, batches_of
from clnet.ops.preparation.size_factors import depth_columns
from clnet.ops.ranks import centred_ranks, correlations, signed_ranks, sorted_order, stable_order
from clnet.ops.sorting import GeneSorter, gene_ranks, null_order, sort_genes
from clnet.ops.statistics import Null, qvalues
from clnet.ops.streams import random_keys, random_normals, random_permutations
from clnet.util.blas import one_blas_thread
from clnet.util.enumerating import joined, leaders
from clnet.util.locks import importing
from clnet.util.threads import for_each, row_blocks, slices, thread_map
from clnet.util.wording import examples, nearest_first, plural

__all__ = ["annotation_of", "annotation_texts", "batches_of", "depth_columns", "meeting"]
__all__ += ["check_samples", "drop_constant_genes"]
__all__ += ["GeneSorter", "gene_ranks", "sort_genes", "sorted_order", "stable_order"]
__all__ += ["SharedFactors", "centred_ranks", "correlations", "signed_ranks"]
__all__ += ["DeviceExpression", "DevicePlanes", "DeviceRanks", "Estimator", "bit_planes"]
__all__ += ["Null", "null_order", "qvalues", "random_keys", "random_normals", "random_permutations"]
__all__ += ["for_each", "importing", "one_blas_thread", "row_blocks", "slices", "thread_map"]
__all__ += ["examples", "joined", "leaders", "nearest_first", "plural"]
