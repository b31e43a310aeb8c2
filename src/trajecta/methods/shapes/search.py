"""Find clusters on the map, for any k."""

from dataclasses import dataclass

import numpy as np

from trajecta.evidence.choice import fewest_in_a_cluster
from trajecta.numerics.k_means import k_means_by_lot
from trajecta.numerics.lottery import Tickets, waiting_times
from trajecta.numerics.t_mixture import THOROUGH, Effort, Fitted, best_of
from trajecta.numerics.trees import by_falling_size
from trajecta.runtime.arrays import Floats, Ints

MOST_SEARCHED = 2_000


@dataclass(frozen=True)
class MapSearch:
    points: Floats
    tickets: Tickets

    def take(self, subset: Ints) -> MapSearch:
        return MapSearch(self.points[subset], self.tickets[subset])

    def with_new_tickets(self) -> MapSearch:
        """For a resample, whose starts must be its own."""
        return MapSearch(self.points, self.tickets ^ self.tickets.sum(dtype=np.uint64))

    def best(self, k: int, effort: Effort = THOROUGH, earlier: Ints | None = None) -> Fitted:
        """From k-means partitions, and from an `earlier` one."""
        waiting = waiting_times(self.tickets, effort.starts * k).reshape(effort.starts, k, -1)
        partitions = [k_means_by_lot(self.points, times) for times in waiting]
        partitions += [] if earlier is None else [earlier]
        # Where clusters are clear, many starts are one partition, which need be climbed only once.
        distinct = {labels.tobytes(): labels for labels in map(by_falling_size, partitions)}
        fewest = min(3, fewest_in_a_cluster(len(self.points)))
        return best_of(
            self.points, np.array(list(distinct.values())), k, fewest=fewest, effort=effort
        )
