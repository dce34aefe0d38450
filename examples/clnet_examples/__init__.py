"""The worked examples of docs/plugins.md, as one plugin. Install it with ``pip install -e examples``."""

import clnet

CLNET_API = 2


@clnet.hookimpl
def clnet_algorithms():
    return [
        clnet.Algorithm(
            name="coexpression",
            summary="Infer a network by correlation.",
            function="clnet_examples.coexpression:coexpression",
            report="clnet_examples.coexpression:report",
        ),
        clnet.Algorithm(
            name="follows",
            summary="Correlate each gene with the first.",
            function="clnet_examples.follows:follows",
        ),
        clnet.Algorithm(
            name="shuffles",
            summary="Test each gene for rising with the first.",
            function="clnet_examples.shuffles:shuffles",
        ),
        clnet.Algorithm(
            name="edge-mi",
            summary="Give each edge of a network its mutual information.",
            function="clnet_examples.pairs:edge_mi",
        ),
    ]


@clnet.hookimpl
def clnet_formats():
    return [
        clnet.Format(
            name="jsonl",
            summary="A JSON object for each sample.",
            function="clnet_examples.jsonl:read",
            endings=[".jsonl"],
        )
    ]
