"""The default test, for every score: a set must stand clear of random genes and of the other sets.

Both are tests of a total: the sum, over the query's genes and the set's profiles, of weight times term.
Replicates are summed first, so what they share counts once. A gene's term in a profile is:

- for ``zhang``, its signed rank, so that the total is the score;
- for ``ks`` and unweighted ``wtcs``, its place above the middle of the sorted profile, so that the total is
  the area under the running sum whose peak is the score;
- for ``wtcs``, that times its size, which gives the area under the weighted running sum;
- for ``xsum``, its size with its sign, if it is among the extremes.

A size is in units of the profile's mean size, and at most 16. The area is tested, and not the peak, since its
mean and variance are known exactly and it is seldom 0.
"""
