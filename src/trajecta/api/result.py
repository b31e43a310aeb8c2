"""What an analysis gives back."""

import os
from typing import TYPE_CHECKING, Any

import polars as pl

from trajecta.analysis.outcome import Analysis, Model
from trajecta.report.output import write_output
from trajecta.report.publication import Publication

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    """The result of `find_patterns`, `cluster_trajectories` or `classify`.

    Attributes
    ----------
    assignments : polars.DataFrame
        A row per analysed patient.
    excluded : polars.DataFrame
        Every other patient, with the reason.
    states : polars.DataFrame or None
        For patterns, each patient's label after each result.
    model : PatternModel, ClusterModel or None
        Its ``predict(cohort)`` assigns new patients.
    notes : list of str
        What a reader should know about this run.

    Examples
    --------
    >>> import trajecta as tj
    >>> result = tj.find_patterns(tj.read_cohort(tj.simulate_cohort(100)), resamples=0)
    >>> len(result.assignments) + len(result.excluded)
    100
    >>> result.tables["groups"].columns
    ['pattern', 'description', 'patients', 'share']
    """

    def __init__(self, analysis: Analysis) -> None:
        self.assignments: pl.DataFrame = analysis.dated(analysis.assignments)
        self.excluded: pl.DataFrame = analysis.dated(analysis.selection.excluded)
        self.states: pl.DataFrame | None = None
        if analysis.states is not None:
            self.states = analysis.dated(analysis.states)
        self.model: Model | None = analysis.model
        self.notes: list[str] = analysis.notes
        self.publication = Publication(analysis)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables of the folder tables/, by name."""
        dated = self.publication.analysis.dated
        return {name: dated(table.frame) for name, table in self.publication.all_tables.items()}

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return self.publication.summary()

    @property
    def figure_names(self) -> list[str]:
        """The names that `figure` takes."""
        from trajecta.report.figures.catalogue import catalogue

        return list(catalogue(self.publication))

    def figure(self, name: str) -> "Figure":
        """Draw one of the report's figures, as a Matplotlib figure.

        Examples
        --------
        >>> import trajecta as tj
        >>> result = tj.classify(tj.read_cohort(tj.simulate_cohort(30)))
        >>> result.figure("trajectories_vl").savefig("courses.pdf")
        """
        from trajecta.report.figures.catalogue import draw_figure

        return draw_figure(self.publication, name)

    def save(
        self, out: str | os.PathLike[str], *, report: bool = True, overwrite: bool = False
    ) -> None:
        """Write the output folder, whole or not at all.

        Parameters
        ----------
        out : path
        report : bool, default=True
            Whether to draw report.html and figures/.
        overwrite : bool, default=False
            Whether to replace earlier results. Other files in the folder always stay, and so do
            this run's inputs and a model that it does not replace.

        Examples
        --------
        >>> import trajecta as tj
        >>> tj.classify(tj.read_cohort(tj.simulate_cohort(30))).save("today", report=False)
        """
        write_output(self.publication, out, report, overwrite)

    def __repr__(self) -> str:
        from trajecta.report.prose import findings

        groups = [name + sentence for name, sentence in findings(self.publication)]
        return "\n".join([self.publication.headline, *groups, *self.notes])

    def _repr_html_(self) -> str:
        from trajecta.report.html import notebook_html

        return notebook_html(self.publication)
