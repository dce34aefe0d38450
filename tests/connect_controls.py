"""Signatures that should connect to nothing, or to known treatments, and references to try them on.

The tests use these on simulated and on real data, and so does bench/connect_controls.py.
"""

import numpy as np
import pandas as pd

SCORES = "zhang", "wtcs", "ks", "xsum"
BALANCES = (150, 0), (0, 40), (100, 20), (50, 50), (5, 5)
HDAC_INHIBITORS = ["vorinostat", "trichostatin-a", "HC-toxin", "pyroxamide", "APHA-compound-8"]


def signature(up, down):
    return dict.fromkeys(up, 1) | dict.fromkeys(down, -1)


def random_queries(genes, up, down, count, random):
    drawn = (random.choice(genes, up + down, replace=False).tolist() for _ in range(count))
    return {f"r{number}": signature(each[:up], each[up:]) for number, each in enumerate(drawn)}


def extremes(values, count):
    """The signature of a Series' highest and lowest genes."""
    return signature(values.nlargest(count).index, values.nsmallest(count).index)


def shares_called(connections):
    """The share of all pairs that are significant, and of queries with any."""
    return connections["significant"].mean(), connections.groupby("query")["significant"].any().mean()


def strong_wells(profiles, labels):
    """The signature of each well of a plate that has a known mechanism and a dose of 3 or more."""
    strong = labels.index[labels["moa"].notna() & (labels["pert_dose"] >= 3)]
    return {well: extremes(profiles[well], 50) for well in strong}


def wells_called(connections, labels):
    """The shares called of the DMSO wells, of the query's drug's wells, and of those less its own well."""
    own, other = (labels["pert_iname"][connections[title]].to_numpy() for title in ("query", "set"))
    called, apart = connections["significant"], connections["query"] != connections["set"]
    return called[other == "DMSO"].mean(), called[own == other].mean(), called[(own == other) & apart].mean()


class World:
    """Simulated genes, which move together in a few dozen pathways."""

    def __init__(self, random, genes=600, pathways=30):
        self.random, self.genes = random, [f"g{row}" for row in range(genes)]
        self._loadings = random.normal(size=(genes, pathways)) / np.sqrt(pathways)

    def changes(self, count, noise=1.0):
        """Profiles whose genes are co-regulated, and which have nothing else to do with each other."""
        shared = self._loadings @ self.random.normal(size=(self._loadings.shape[1], count))
        values = shared + noise * self.random.normal(size=shared.shape)
        return pd.DataFrame(values, self.genes, [f"p{column}" for column in range(count)])

    def lopsided(self, count):
        """Profiles with from about 30% to 70% of their genes up."""
        return self.changes(count) + self.random.uniform(-0.75, 0.75, count)

    def meaningless(self, count):
        """Co-regulated signatures."""
        return {f"m{name}": extremes(values, 40) for name, values in self.changes(count, 0.5).items()}

    def plant(self, reference, query, effects):
        """Move the query's genes by these effects, in the first profiles."""
        values = reference.copy()
        values.iloc[:, : len(effects)] += np.outer(pd.Series(query).reindex(self.genes).fillna(0), effects)
        return values


def drugs_in_classes(world, sizes, others, doses=(0.1, 0.4, 0.8, 1)):
    """Profiles and their labels. Drugs of one class resemble each other, and classes differ in potency."""
    random, kinds = world.random, len(sizes) + others
    kind = np.arange(kinds).repeat([*sizes, *[1] * others])
    effects = world.changes(kinds, 0.3).to_numpy()[:, kind] + world.changes(len(kind), 0.3).to_numpy() / 2
    effects *= random.lognormal(0, 0.5, kinds)[kind] * random.uniform(0.4, 1.3, len(kind))
    drug = np.arange(len(kind)).repeat(len(doses))
    values = effects[:, drug] * np.resize(doses, len(drug)) + random.normal(size=(len(effects), len(drug)))
    labels = {
        "pert_iname": [f"d{at}" for at in drug],
        "pert_dose": np.resize(doses, len(drug)),
        "moa": [f"k{at}" if at < len(sizes) else None for at in kind[drug]],
    }
    names = [f"p{at}" for at in range(len(drug))]
    return pd.DataFrame(values, world.genes, names), pd.DataFrame(labels, names)


def shuffled_classes(labels, random):
    """Deal the drugs' classes out again. A drug's doses stay together."""
    of_drug = labels.groupby("pert_iname")["moa"].first()
    dealt = dict(zip(of_drug.index, random.permutation(of_drug.to_numpy(object)), strict=True))
    return labels.assign(moa=labels["pert_iname"].map(dealt))


def random_halves(cohort, genes, count, random):
    """Signatures of those ``genes`` that differ most between random halves of a cohort's samples."""
    cohort, signatures = cohort[cohort.index.isin(genes)], {}
    for number in range(count):
        half = random.permutation(cohort.shape[1]) < cohort.shape[1] // 2
        one, other = cohort.loc[:, half], cohort.loc[:, ~half]
        t = (one.mean(axis=1) - other.mean(axis=1)) / np.sqrt(one.var(axis=1) + other.var(axis=1))
        signatures[f"h{number}"] = extremes(t, 50)
    return signatures


def own_classes(find_classes, queries, labels):
    """The best row of each query's own classes, for the signature and its negation, with its drug left out.

    ``queries`` are named by their profiles, and ``find_classes(queries, where=...)`` gives classes.tsv. A
    drug is skipped unless a class of its has two other members. ``place`` counts a direction's rows from 1.
    """
    listed = labels.dropna(subset="moa").groupby("pert_iname")["moa"].first().str.split("; ")
    sizes, rows = listed.explode().value_counts(), []
    for drug, wells in labels.loc[list(queries)].groupby("pert_iname").groups.items():
        if sizes[listed[drug]].max() > 2:
            both = {f"mimic {well}": queries[well] for well in wells}
            both |= {f"reverser {well}": {gene: -w for gene, w in queries[well].items()} for well in wells}
            table = find_classes(both, where=f"pert_iname!={drug}")
            table = table[table["query"].str.split().str[0] == table["direction"]]
            table = table.assign(drug=drug, place=table.groupby("query").cumcount() + 1)
            rows.append(table[table["class"].isin(listed[drug])].groupby("query").head(1))
    return pd.concat(rows)
