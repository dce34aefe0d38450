"""The memory that a run will take, checked before it starts."""

from dataclasses import dataclass

from clnet import Context, Expression
from clnet_aracne.significance import NULL_REGULATORS, NULL_TARGETS

# Bytes for each value of the matrix, for each pair of a regulator and a gene, and more for a ranked pair.
_HOST_VALUE, _HOST_PAIR, _HOST_RANKED_PAIR = 8, 8, 48
_DEVICE_VALUE, _DEVICE_PAIR, _DEVICE_RANKED_PAIR = 13, 7, 8
_DEVICE_WORKING = 1 << 29
_NULL_GENES = NULL_REGULATORS + NULL_TARGETS
_TABLES_FOR_A_GENE = 8000  # its edges, as measured on the benchmark cohort


@dataclass(frozen=True)
class RunSize:
    """The size of a run. The regulators count among the genes."""

    genes: int
    regulators: int
    samples: int
    ranking: bool

    @property
    def scores_shape(self) -> tuple[int, int]:
        return self.regulators, self.genes if self.ranking else 0

    def check(self, expression: Expression, context: Context) -> None:
        """Refuse a run whose matrix, ranks and result do not fit the first host, and state a large cost."""
        size = expression.nbytes + self.genes * (self.samples * _HOST_VALUE + _TABLES_FOR_A_GENE)
        size += self._pair_bytes(_HOST_PAIR, _HOST_RANKED_PAIR) + self._worker_bytes(context)
        self._require(size, context)
        if self.regulators == self.genes:
            pairs = self._distinct_pairs(self.genes)
            times = pairs / self._distinct_pairs(max(1, self.genes // 10))
            context.note(
                f"All {self.genes:,} genes are regulators. That costs {pairs:,} pairs in each resample and "
                f"about {_size(size)} of memory: {times:.0f} times the work of listing a tenth of them with "
                "-r. Every edge will appear in both directions. For human or mouse genes, -r human-tfs lists "
                "the transcription factors, and -r human-kinases the kinases."
            )
        if self.ranking and (rows := self.regulators * (self.genes - 1)) > 5_000_000:
            memory = _size(rows * (_HOST_RANKED_PAIR + _DEVICE_RANKED_PAIR))
            context.note(
                f"ranking.tsv will have {rows:,} rows, one for each pair, and take {memory} of memory."
            )

    def check_worker(self, context: Context) -> None:
        """Refuse a run that does not fit a worker's host, and say if it does not fit its device."""
        self._require(self._worker_bytes(context), context, "Use fewer ranks or devices on a machine. ")
        if context.engine and self._device_bytes() > context.engine.budget:
            context.note(
                f"The work takes about {_size(self._device_bytes())}, and the device has room for "
                f"{_size(context.engine.budget)}. The rest moves to and from the host, which is slower."
            )

    def _require(self, size: int, context: Context, advice: str = "") -> None:
        if 2 * self.regulators <= self.samples:  # the values take more than the pairs
            advice += "Keep fewer genes or samples"
        elif self.ranking:
            advice += "Leave out --ranking, list fewer regulators with -r"
        else:
            advice += "List fewer regulators with -r, keep fewer genes"
        sizes = f"{self.regulators:,} regulators, {self.genes:,} genes and {self.samples:,} samples"
        context.require_memory(size, f"A network of {sizes}", f"{advice}, or ask for more memory.")

    def _worker_bytes(self, context: Context) -> int:
        """Return what a worker keeps on its host: all that its card has no room for. A CPU has no card."""
        engine = context.engine
        on_card = engine.budget if engine and engine.device.kind != "cpu" else 0
        return 4 * _NULL_GENES * self.samples + max(0, self._device_bytes() - on_card)

    def _device_bytes(self) -> int:
        values = (self.genes + _NULL_GENES) * self.samples * _DEVICE_VALUE
        working = min(8 * self.regulators * self.genes, _DEVICE_WORKING)
        return values + working + self._pair_bytes(_DEVICE_PAIR, _DEVICE_RANKED_PAIR)

    def _pair_bytes(self, always: int, if_ranked: int) -> int:
        return self.regulators * self.genes * (always + if_ranked if self.ranking else always)

    def _distinct_pairs(self, regulators: int) -> int:
        return regulators * (self.genes - regulators) + regulators * (regulators - 1) // 2


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(1, round(count / 1e6))} MB"
