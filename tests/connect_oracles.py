"""Connectivity mapping by its definitions, in plain loops, fractions and float64."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np
from scipy import optimize, special, stats


def signed_ranks(profile):
    return stats.rankdata(np.abs(profile)) * np.sign(profile)


def zhang(profiles, genes, weights):
    """The score, sigma and z of one set, whose profiles are rows."""
    sums = sum(map(signed_ranks, profiles))
    best = sum(w * (len(sums) - i) for i, w in enumerate(sorted(np.abs(weights), reverse=True)))
    score = sum(w * sums[g] for g, w in zip(genes, weights, strict=True)) / (len(profiles) * best)
    sigma = math.sqrt(np.mean(sums**2) * np.sum(np.square(weights))) / (len(profiles) * best)
    return score, sigma, score / sigma


def counted_null(ranks, weights):
    """Each strength of a random query, with how many queries have it. Python's integers never round."""
    counts = Counter({0: 1})
    for weight in weights:
        steps = Counter(sign * int(weight) * int(rank) for rank in ranks for sign in (1, -1))
        grown = Counter()
        for total, count in counts.items():
            for step, ways in steps.items():
                grown[total + step] += count * ways
        counts = grown
    return counts


def counted_log_p(counts, strength):
    return math.log(sum(n for s, n in counts.items() if abs(s) >= abs(strength))) - math.log(counts.total())


def saddlepoint_log_p(ranks, weights, strength):
    sizes, repeats = np.unique(np.abs(weights), return_counts=True)
    terms = np.outer(sizes, np.concatenate([ranks, -ranks]).astype(float))

    def cumulants(t):
        chances = special.softmax(t * terms, axis=1)
        means = (chances * terms).sum(axis=1)
        k = special.logsumexp(t * terms, axis=1) - math.log(terms.shape[1])
        return repeats @ k, repeats @ means, repeats @ (chances * (terms - means[:, None]) ** 2).sum(axis=1)

    s = abs(strength)
    if (z := s / math.sqrt(cumulants(0)[2])) < 0.05:
        return math.log(2 * stats.norm.sf(z))
    t = optimize.brentq(lambda t: cumulants(t)[1] - s, 0, 50, xtol=1e-300, rtol=1e-14, maxiter=500)
    k, _, variance = cumulants(t)
    w, u = math.sqrt(2 * (t * s - k)), t * math.sqrt(variance)
    mills = math.exp(stats.norm.logsf(w) - stats.norm.logpdf(w))
    return math.log(2 * (mills + 1 / u - 1 / w)) + stats.norm.logpdf(w)


def philox(counter, key):
    words, keys, size = [counter, 0, 0, 0], [key, 0], 2**64
    for _ in range(10):
        first, second = (
            divmod(0xD2E7470EE14C6C93 * words[0], size),
            divmod(0xCA5A826395121157 * words[2], size),
        )
        words = [second[0] ^ words[1] ^ keys[0], second[1], first[0] ^ words[3] ^ keys[1], first[1]]
        keys = [(keys[0] + 0x9E3779B97F4A7C15) % size, (keys[1] + 0xBB67AE8584CAA73B) % size]
    return words


def random_strengths(sums, weights, draws, key):
    """By draw and set."""
    counters, strengths = -(-len(weights) // 8), np.zeros((draws, len(sums)), np.int64)
    for draw in range(draws):
        words = [word for own in range(counters) for word in philox(1 + draw * counters + own, key)]
        halves = [half for word in words for half in divmod(word, 2**32)[::-1]]
        for weight, bits in zip(weights, halves, strict=False):
            strengths[draw] += (
                (-1) ** bits * int(weight) * sums[:, bits * sums.shape[1] // 2**32].astype(np.int64)
            )
    return strengths


def falling(profile):
    return sorted(range(len(profile)), key=lambda gene: -profile[gene])


def enrichment(profile, genes, weighted=True):
    weights = {gene: Fraction(abs(float(profile[gene]))) if weighted else Fraction(1) for gene in genes}
    total, height, peak = sum(weights.values()), 0, 0
    for gene in falling(profile) if any(profile[gene] for gene in genes) else []:
        height += weights[gene] / total if gene in weights else Fraction(-1, len(profile) - len(genes))
        peak = height if abs(height) > abs(peak) else peak
    return float(peak)


def ks(profile, genes):
    if not any(profile[gene] for gene in genes):
        return 0.0
    order, count = falling(profile), len(genes)
    places = [Fraction(place, len(profile)) for place in sorted(order.index(gene) + 1 for gene in genes)]
    a = max(Fraction(j, count) - place for j, place in enumerate(places, 1))
    b = max(place - Fraction(j - 1, count) for j, place in enumerate(places, 1))
    return float(a if a > b else -b)


def xsum(profile, genes, extremes):
    order = falling(profile)
    return math.fsum(profile[gene] for gene in {*order[:extremes], *order[-extremes:]} if gene in genes)


def terms(profile, score, extremes=500):
    """What each gene adds to the sum by which a score is tested. A walk's terms lie between -1 and 1."""
    profile, genes = np.asarray(profile, float), len(profile)
    if score == "zhang":
        return signed_ranks(profile)
    heights = (2 * stats.rankdata(profile) - genes - 1) / genes
    sizes = np.abs(profile) / (np.abs(profile).max() or 1)
    weights = np.minimum(sizes / (16 * sizes.mean() or 1), 1)
    if score == "xsum":
        extreme = np.rint(np.abs(heights) * genes) >= genes - 2 * min(extremes, genes // 2)
        return weights * np.sign(profile) * extreme
    return heights * (weights if score == "wtcs" else 1)


def random_gene_z(terms, genes, weights):
    """The z of one set against random genes, by solving for the saddlepoint of two Poisson counts."""
    weights, count = np.asarray(weights, float), len(terms)
    everyone = np.zeros(count)
    everyone[genes] = weights
    z = stats.pearsonr(everyone, terms)[0] * math.sqrt(count - 1)
    weights = weights / np.linalg.norm(weights)
    skew = stats.skew(terms) * np.sum(weights**3) * np.sign(z)
    jump = max(math.sqrt(max(stats.kurtosis(terms), 0) * np.sum(weights**4)), abs(skew), 1e-3)
    up = (1 + max(skew, 0) / jump) / 2

    def loss(t):
        rises, falls = math.expm1(jump * t) - jump * t, math.expm1(-jump * t) + jump * t
        return (up * rises + (1 - up) * falls) / jump**2 - t * abs(z)

    rate = -optimize.minimize_scalar(loss, bounds=(0, abs(z) + 1), options={"xatol": 1e-9}).fun
    return np.sign(z) * math.sqrt(2 * max(rate, 0))


def reference_z(z):
    """From each set's z against random genes, with Student's t itself for the background's tails."""
    kept = np.ones(len(z), bool)
    for _ in range(5):
        t = (z - np.median(z[kept])) / max(1, stats.median_abs_deviation(z[kept], scale="normal"))
        clear = np.sign(t) * stats.norm.isf(stats.t.sf(np.abs(t), kept.sum() / 2.72))
        kept = np.abs(clear) < 3
    return np.median([z, clear, 0 * z], axis=0)


def wtcs(profile, up, down):
    if not (len(up) and len(down)):
        return enrichment(profile, up) if len(up) else -enrichment(profile, down)
    rise, fall = enrichment(profile, up), enrichment(profile, down)
    return 0.0 if np.sign(rise) == np.sign(fall) else (rise - fall) / 2


def ncs(scores, groups, marked=()):
    """The means are over the `marked` positions, if a group has any with a score of that sign."""

    def mean(score, group):
        alike = [at for at, each in enumerate(groups) if each == group and scores[at] * score > 0]
        return np.mean([abs(scores[at]) for at in set(alike) & set(marked) or alike])

    return np.array([s and s / max(mean(s, g), 0.01) for s, g in zip(scores, groups, strict=True)])


def simes(pvalues):
    return min(1, *(p * len(pvalues) / place for place, p in enumerate(sorted(pvalues), 1)))


def class_pvalues(z_by_drug, members, sign):
    """A class's rank and connection p-values, and its members' own, among mimics (1) or reversers (-1)."""
    of_drug = {drug: simes(stats.norm.sf(sign * np.array(z))) for drug, z in z_by_drug.items()}
    own = sorted(of_drug[drug] for drug in members)
    tails = [
        stats.hypergeom.sf(place - 1, len(of_drug), len(own), sum(other <= p for other in of_drug.values()))
        for place, p in enumerate(own[1:], 2)
    ]
    return min(1, min(tails) * len(tails)), simes(own[1:]), {drug: of_drug[drug] for drug in members}
