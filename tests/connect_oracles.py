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
    for gene in falling(profile) if total else []:
        height += weights[gene] / total if gene in weights else Fraction(-1, len(profile) - len(genes))
        peak = height if abs(height) > abs(peak) else peak
    return float(peak)


def ks(profile, genes):
    order, count = falling(profile), len(genes)
    places = [Fraction(place, len(profile)) for place in sorted(order.index(gene) + 1 for gene in genes)]
    a = max(Fraction(j, count) - place for j, place in enumerate(places, 1))
    b = max(place - Fraction(j - 1, count) for j, place in enumerate(places, 1))
    return float(a if a > b else -b)


def xsum(profile, genes, extremes):
    order = falling(profile)
    return math.fsum(profile[gene] for gene in {*order[:extremes], *order[-extremes:]} if gene in genes)


def wtcs(profile, up, down):
    if not (len(up) and len(down)):
        return enrichment(profile, up) if len(up) else -enrichment(profile, down)
    rise, fall = enrichment(profile, up), enrichment(profile, down)
    return 0.0 if np.sign(rise) == np.sign(fall) else (rise - fall) / 2


def ncs(scores, groups):
    def mean(score, group):
        return np.mean([abs(s) for s, g in zip(scores, groups, strict=True) if g == group and s * score > 0])

    return np.array([s and s / max(mean(s, g), 0.01) for s, g in zip(scores, groups, strict=True)])
