"""``--cross-validate``: how well each rank predicts held-out values, and which rank to take.

1. ``balancing`` scales V's genes and samples to a like spread, which leaves the rank of the signal as it is.
2. ``folds`` deals the samples into 5 folds, or 10 if there are fewer than 200, and factorises V without each
   by 150 iterations of least squares. The genes are then regressed on the better start's H.
3. ``scoring`` predicts each value of a held-out sample from its other genes, by ridge regression on those
   loadings. Neither regression limits the signs.
4. ``verdict`` compares the ranks within samples, and ``depth`` says how much of the gain depth alone gives.

So, but for its share in the scales, no value helps to predict itself. The host holds up to three more copies'
worth of V meanwhile. The same fits serve every ``--method``, and ignore ``--runs`` and the stop rule: the
question is how many factors the data has, and not how well one method finds them.

Holding out whole values needs only that their noise is independent, so it serves for logs and for counts of
any dispersion. Splitting each count in two by thinning does not: beyond Poisson noise the two parts share
their noise, and in simulations that gave too high a k, for pure noise too. Masking scattered values did find
the planted k, but it needs WH at those values in every iteration, which a sparse V and the dense products
avoid.
"""
