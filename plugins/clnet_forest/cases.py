"""The job with which ``clnet check`` compares a device with NumPy."""

from clnet import Case, Engine
from clnet_forest.demo import planted_network


def cases(engine: Engine) -> dict[str, Case]:
    """Return the case by its title: the demo with few trees, and with every pair's score."""
    demo = planted_network(0)
    return {"trees and ridge": Case(data=demo.data, options={**demo.options, "trees": 16, "ranking": True})}
