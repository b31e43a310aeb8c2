"""What an analysis gives back."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from trajecta.api.joining import joined
from trajecta.api.request import Publishing
from trajecta.cohort.plan import ReadPlan
from trajecta.methods.model import Model
from trajecta.publish.analysis import Analysis
from trajecta.publish.publication import publish
from trajecta.render.output import write_output
from trajecta.runtime.errors import TrajectaError, check_choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GROUP_COLUMNS = ("cluster", "probability", "confidence", "outside_training")
_MONITORED = ("overdue", "confirmed_failure", "pattern", "rebound_risk")


class Result:
    """The result of an analysis. It can be pickled, and holds patients' ids and values.

    Attributes
    ----------
    assignments : polars.DataFrame
        A row per analysed patient.
    excluded : polars.DataFrame
        Every other patient, with the reason.
    states : polars.DataFrame or None
        For patterns, each patient's label after each result.
    follow_up : polars.DataFrame or None
        For `monitor`, the patients to see to, in order, each with the reason.
    tables : dict of str to polars.DataFrame
        Those of the folder tables/, by name.
    summary : dict
        The content of summary.json.
    methods : str
        The report's methods paragraph.
    notes : list of str
        What a reader should know about this run.
    model : Model or None
        Its ``predict(cohort)`` assigns new patients.
    figure_names : list of str
        The names that `figure` takes.

    Examples
    --------
    >>> import trajecta as tj
    >>> result = tj.find_patterns(tj.simulate_cohort(100), resamples=0)
    >>> len(result.assignments) + len(result.excluded)
    100
    >>> result.tables["groups"].columns
    ['pattern', 'description', 'patients', 'share', 'support', 'verdict']
    """

    def __init__(
        self, analysis: Analysis, plan: ReadPlan, inputs: Sequence[Path], *, min_cell: int | None
    ) -> None:
        self._analysis = analysis
        self._plan = plan
        self._inputs = inputs
        published, model = publish(analysis, min_cell)
        self.published = published
        self.model: Model | None = model
        self.assignments: pl.DataFrame = published.patient_files["assignments"]
        self.excluded: pl.DataFrame = published.patient_files["excluded"]
        self.states: pl.DataFrame | None = published.patient_files.get("states")
        self.follow_up: pl.DataFrame | None = published.patient_files.get("follow_up")
        # Copies, so that a caller's changes do not reach the files that are saved.
        self.tables: dict[str, pl.DataFrame] = copy.deepcopy(dict(published.tables))
        self.summary: dict[str, Any] = copy.deepcopy(published.summary)
        self.notes: list[str] = list(published.notes)
        self.methods: str = published.methods
        self.figure_names: list[str] = list(published.figures)

    def with_min_cell(self, min_cell: int | None) -> Result:
        """The same fit for publication, with no count under `min_cell`; or with None, in private.

        Examples
        --------
        >>> import trajecta as tj
        >>> result = tj.find_patterns(tj.simulate_cohort(60), resamples=0)
        >>> result.with_min_cell(11).tables["groups"]["patients"].has_nulls()
        True
        """
        checked = Publishing(min_cell=min_cell)
        return Result(self._analysis, self._plan, self._inputs, min_cell=checked.min_cell)

    def join[Frame](self, frame: Frame, *, on: str | Sequence[str] = (), suffix: str = "") -> Frame:
        """A copy of your pandas or polars frame, with each row's group attached by patient id.

        Rows keep their order. The new columns are empty for a patient who was left out, or who is
        not in the cohort. Ids match whether they are text or numbers.

        Parameters
        ----------
        frame : pandas or polars frame
            With a row per patient, or per visit.
        on : str or list of str, optional
            Its column of ids, if that has another name than in the cohort's files.
        suffix : str, optional
            For the new columns' names, as when several results go on one frame.

        Examples
        --------
        >>> import trajecta as tj
        >>> frame = tj.simulate_cohort(100)
        >>> tj.find_patterns(frame, resamples=0).join(frame).columns[-2:]
        ['cluster', 'pattern']
        """
        columns = pl.selectors.starts_with(self._analysis.groups.header, *_GROUP_COLUMNS)
        columns |= pl.selectors.by_name(*_MONITORED, require_all=False)
        rows = self.assignments.select("patient", columns.as_expr().name.suffix(suffix))
        everyone = pl.concat([rows, self.excluded.select("patient")], how="diagonal")
        return joined(frame, everyone, self._plan, [on] if isinstance(on, str) else on)

    # Matplotlib is not imported yet, and a signature would evaluate bare names.
    def figure(self, name: str, ax: "Axes | Sequence[Axes] | None" = None) -> "Figure":  # noqa: UP037
        """Draw one of the report's figures, on axes in real units, and give the Matplotlib figure.

        Parameters
        ----------
        name : str
            One of `figure_names`.
        ax : Axes or list of Axes, optional
            Where to draw: one for each panel, or a single one. Groups' courses are then drawn
            together on it, and any other figure's panels take its place.

        Examples
        --------
        >>> import trajecta as tj
        >>> figure = tj.classify(tj.simulate_cohort(30)).figure("trajectories_vl")
        >>> line = figure.axes[0].axhline(200)
        >>> figure.savefig("courses.pdf")
        """
        from matplotlib.axes import Axes

        from trajecta.render.figures.drawing import draw_figure

        check_choice("The figure's name", name, self.figure_names)
        given = [] if ax is None else list(np.ravel(np.array(ax, object)))
        if not all(isinstance(one, Axes) for one in given):
            raise TrajectaError(f"ax must be Matplotlib axes, not a {type(ax).__name__}.")
        return draw_figure(self.published, name, given)

    def save(
        self,
        out: str | os.PathLike[str],
        *,
        report: bool = True,
        word: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Write the output folder, whole or not at all.

        Parameters
        ----------
        out : path
        report : bool, default=True
            Whether to draw report.html and figures/.
        word : bool, default=False
            Whether to write manuscript.docx: the methods, main tables and figures, to edit.
        overwrite : bool, default=False
            Whether to replace earlier results. Other files in the folder always stay, and so do
            this run's inputs and a model that it does not replace.

        Examples
        --------
        >>> import trajecta as tj
        >>> tj.classify(tj.simulate_cohort(30)).save("today", report=False)
        """
        if not isinstance(out, str | os.PathLike):
            raise TrajectaError(f"out must be the path of a folder, not {out!r}.")
        write_output(
            self.published, out, report=report, word=word, overwrite=overwrite, inputs=self._inputs
        )

    def __repr__(self) -> str:
        groups = [group.title + group.sentence for group in self.published.groups]
        return "\n".join([self.published.headline, *groups, *self.published.leads, *self.notes])

    def _repr_html_(self) -> str:
        from trajecta.render.html import notebook_html

        return notebook_html(self.published)
