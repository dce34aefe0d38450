"""sscMap's test of Zhang's score: random queries with the same weights, fair signs and independent genes.

Genes are drawn with replacement. ``--null sscmap`` takes the exact null under 10 genes or in a lumpy set,
unless it would pass 33 million values, and else the saddlepoint. ``--null exact`` goes up to 134 million
values; 107 million take 4.7 GB. Untied single profiles share one exact null.

The saddlepoint is within 0.3% of the exact p at 25 genes or more, 1.3% at 10, 7% at 3 to 5, and 10% at fewer,
and is rougher at the very end of the range. Those are the largest errors for p from 0.05 to 1e-8, in the
fisetin and parthenolide sets of CMap 02 (22,283 genes).

A set is lumpy when so many ranks are 0 or tied that its null is not smooth at the query's length m. The test
is whether the ranks' characteristic function, past its central peak and to the power m, reaches 0.01: at its
highest for an unordered query, and on average for an ordered one. Ties that pass it cost 16% at most in
simulated profiles.
"""
