"""What a run will take, said and checked before it starts."""

from dataclasses import dataclass

from clnet import Context, Matrix
from clnet_aracne.backend import distinct_pairs
from clnet_aracne.null import NULL_GENES

# Bytes for each value of the matrix, and for each pair of a regulator and a gene.
_LEADER_VALUE, _LEADER_PAIR, _LEADER_RANKED_PAIR = 8, 8, 48
_DEVICE_VALUE, _DEVICE_PAIR, _DEVICE_RANKED_PAIR = 13, 7, 8
_DEVICE_WORKING = 1 << 29
_TABLES_FOR_A_GENE = 8000  # its edges, as measured on the benchmark cohort


@dataclass(frozen=True)
class Job:
    genes: int
    regulators: int
    samples: int
    ranking: bool

    def check(self, data: Matrix, context: Context) -> None:
        """The host of the first device holds the matrix, the ranks and the result."""
        held = 8 * len(data.genes) * self.samples if data.sparse is None else 24 * data.sparse.nnz
        size = (
            held
            + self.genes * (self.samples * _LEADER_VALUE + _TABLES_FOR_A_GENE)
            + self._worker_bytes(context)
        )
        size += self._pairs * (_LEADER_PAIR + self.ranking * _LEADER_RANKED_PAIR)
        context.require_memory(size, self._purpose, self._remedy)
        if self.regulators == self.genes:
            pairs, tenth = distinct_pairs(self.genes, self.genes), max(1, self.genes // 10)
            context.note(
                f"All {self.genes:,} genes are regulators. That costs {pairs:,} pairs in each resample and "
                f"about {_size(size)} of memory: {pairs / distinct_pairs(tenth, self.genes):.0f} times the "
                "work of listing a tenth of them with -r. Every edge will appear in both directions."
            )
        if self.ranking and (rows := self.regulators * (self.genes - 1)) > 5_000_000:
            memory = _size(rows * (_LEADER_RANKED_PAIR + _DEVICE_RANKED_PAIR))
            context.note(
                f"ranking.tsv will have {rows:,} rows, one for each pair, and take {memory} of memory."
            )

    def check_worker(self, context: Context) -> None:
        remedy = f"Use fewer ranks or devices on a machine. {self._remedy}"
        context.require_memory(self._worker_bytes(context), self._purpose, remedy)
        if context.engine and self._device_bytes > context.engine.budget:
            context.note(
                f"The work takes about {_size(self._device_bytes)}, and the device has room for "
                f"{_size(context.engine.budget)}. The rest moves to and from the host, which is slower."
            )

    def _worker_bytes(self, context: Context) -> int:
        """A card holds what it has room for. A CPU's memory is the host's."""
        engine = context.engine
        on_card = engine.budget if engine and engine.device.kind != "cpu" else 0
        return 4 * NULL_GENES * self.samples + max(0, self._device_bytes - on_card)

    @property
    def _device_bytes(self) -> int:
        size = (self.genes + NULL_GENES) * self.samples * _DEVICE_VALUE + min(
            8 * self._pairs, _DEVICE_WORKING
        )
        return size + self._pairs * (_DEVICE_PAIR + self.ranking * _DEVICE_RANKED_PAIR)

    @property
    def _pairs(self) -> int:
        return self.regulators * self.genes

    @property
    def _purpose(self) -> str:
        return (
            f"A network of {self.regulators:,} regulators, {self.genes:,} genes and {self.samples:,} samples"
        )

    @property
    def _remedy(self) -> str:
        """What is largest goes first."""
        if self.ranking and 2 * self.regulators > self.samples:
            return "Leave out --ranking, list fewer regulators with -r, or ask for more memory."
        if 2 * self.regulators > self.samples:
            return "List fewer regulators with -r, keep fewer genes, or ask for more memory."
        return "Keep fewer genes or samples, or ask for more memory."


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(1, round(count / 1e6))} MB"
