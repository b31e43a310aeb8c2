"""A reader who has every published file, and tries to work out a hidden count.

The reader knows the rules of --min-cell, and which combinations of the patients' columns occur in
the cohort. Unknown is how many patients of each group have each combination. Integer programming
gives the least and the most that each small count could be. It shares no code with the package.
"""

from itertools import pairwise

import numpy as np
import polars as pl
from helpers import summary_in, table_in
from scipy.optimize import LinearConstraint, milp

BY_GROUP = {"characteristics": 1, "truth": 1, "last_result": 5, "clinical_status": 5}


def recovered(folder, patients, least):
    """The small counts that the files fix, and how many there were.

    `patients` is the private truth: "group", and a column of levels for each tabulated variable.
    """
    groups = table_in(folder, "groups")
    header = groups.columns[0]
    groups = groups.with_columns(pl.col(header).cast(pl.String))
    kinds = groups.select(group=header).join(patients.drop("group").unique(), how="cross")
    facts, small = [], {}

    def state(label, holds, low, high):
        vector = kinds.select(holds).to_series().to_numpy().astype(float)
        facts.append((vector, low, high))
        if 0 < (count := patients.select(holds.sum()).item()) < least:
            small[label] = vector, count
        return vector

    if (total := summary_in(folder)["patients_analysed"]) is not None:
        facts.append((np.ones(len(kinds)), total, total))
    ceiling = groups["patients"].cast(pl.Int64).min() or np.inf
    sizes = []
    for row in groups.to_dicts():
        bounds = (row["patients"],) * 2
        if row["patients"] is None:
            bounds = (least, ceiling) if row["description"] else (1, least - 1)
        sizes.append(state(row[header], pl.col("group") == row[header], *bounds))
    if header == "cluster":  # They are numbered by falling size.
        facts += [(one - other, 0, np.inf) for one, other in pairwise(sizes)]

    for name, step in BY_GROUP.items():
        if not (folder / "tables" / f"{name}.csv").exists():
            continue
        table = pl.read_csv(folder / "tables" / f"{name}.csv", infer_schema=False)
        for variable, level, group, count in table.select(
            "variable", "level", header, "patients"
        ).rows():
            if variable in patients.columns and group != "Excluded":
                holds = (pl.col("group") == group) & (pl.col(variable) == level)
                bounds = (0, np.inf) if count is None else (int(count) - step + 1, int(count))
                state((variable, level, group), holds, *bounds)

    vectors, lows, highs = zip(*facts, strict=True)
    known = LinearConstraint(np.array(vectors), lows, highs)

    def is_fixed(vector, count):
        ends = (
            sign * milp(sign * vector, constraints=known, integrality=1).fun for sign in (1, -1)
        )
        return all(round(end) == count for end in ends)

    return [label for label, cell in small.items() if is_fixed(*cell)], len(small)
