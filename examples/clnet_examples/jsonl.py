"""An input format in which each line is a sample, such as {"sample": "a", "MYC": 3, "TP53": 0}."""

import pandas as pd


def read(path):
    return pd.read_json(path, lines=True).set_index("sample").T
