"""What stability and the choice of k need of a method, whether or not it builds a tree."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from trajecta.runtime.arrays import Floats, Ints

MOST_SCORED = 2_000


class Clustering(ABC):
    """A method at work on some patients. Every array and `subset` follows `clustered`."""

    clustered: Ints
    """Which of the analysed patients it covers. An order by their data keeps ids from mattering."""
    most_groups: int
    """How many of them differ, since identical patients are never split."""
    most_resampled: int = MOST_SCORED
    own_choice: tuple[int, str] | None = None
    """The k that a likelihood chose, and how. Only that one is then scored."""

    @abstractmethod
    def partition(self, k: int) -> Ints:
        """Each patient's cluster, from 0 and with none empty."""

    @abstractmethod
    def refit(self, subset: Ints, ks: Sequence[int]) -> list[Ints]:
        """The whole method again on a sorted subset, for each k. Several threads call this."""

    @abstractmethod
    def distances(self, subset: Ints) -> Floats:
        """How far apart a sorted subset's patients are, in SciPy's condensed order."""
