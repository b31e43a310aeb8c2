"""What happened to each patient after the landmark."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trajecta.cohort.cohort import Cohort
from trajecta.cohort.courses import in_a_sentence
from trajecta.cohort.days import DAYS_PER, is_after
from trajecta.cohort.intake import Patients
from trajecta.cohort.timeline import Timeline
from trajecta.evidence.conditions import Condition
from trajecta.runtime.arrays import Bools, Floats
from trajecta.runtime.errors import TrajectaError, option

_LIFETIME = 120 * DAYS_PER["years"]
_MOST_WITHOUT_A_TIME = 0.1


@dataclass(frozen=True, kw_only=True)
class Event:
    """As the user gave it: a column with some of its values, and the column of its time."""

    definition: str
    time: str
    competing: str | None
    """Other values of the same column."""

    @property
    def column(self) -> str:
        return Condition.parse(self.definition).column

    @property
    def competing_definition(self) -> str:
        return f"{self.column}={str(self.competing).removeprefix(f'{self.column}=')}"

    def happened(self, cohort: Cohort) -> tuple[Bools, Bools]:
        """For everyone: whether they had it, and whether they had a competing one."""
        own = _has(cohort, self.definition)
        if self.competing is None:
            return own, np.zeros(len(own), bool)
        return own, _has(cohort, self.competing_definition)

    def check(self, cohort: Cohort) -> None:
        if cohort.window.until_day is None:
            raise TrajectaError(
                f"{option('event')} needs a landmark. Groups made from all results depend on how "
                "long each patient survived, so comparing their survival would be biased. Read the "
                f"cohort with {option('until_day', 730)}, say: only results up to then are used, "
                "and only patients still at risk."
            )
        has_origin = cohort.origin_stated or cohort.window.origin_column
        if self.time in cohort.patient_columns.from_origin and not has_origin:
            raise TrajectaError(
                f"The visits have dates, and {self.time!r} is a length of time. Say where it "
                f"starts, with {option('origin', 'first')} or {option('origin', 'COL')}."
            )
        for column in cohort.patient_columns.varying & {self.column, self.time}:
            raise TrajectaError(
                f"Column {column!r} changes within patients. {option('event')} and "
                f"{option('event_time')} need each patient's final status and time on all their "
                "rows."
            )
        _check_values(cohort, self.definition, "event")
        if self.competing is not None:
            _check_values(cohort, self.competing_definition, "competing")
        own, competing = self.happened(cohort)
        self._check_times(cohort, own)
        if (own & competing).any():
            raise TrajectaError(
                f"{option('event')} and {option('competing')} share a value. Give it to one."
            )

    def ends(self, cohort: Cohort) -> Floats:
        """On the visits' axis; or NaN, if a time is blank or cannot be true."""
        ends = cohort.column(self.time).to_numpy()
        if self.time in cohort.patient_columns.from_origin:
            ends = cohort.origins + ends
        days = ends - cohort.origins
        return np.where((days > -1) & (days < _LIFETIME), ends, np.nan)

    def _check_times(self, cohort: Cohort, happened: Bools) -> None:
        """A date of death is blank for the living, who would then be left out."""
        has_origin = np.isfinite(cohort.origins)
        is_lacking = np.isnan(self.ends(cohort))
        for own, who in ((~happened, "without"), (happened, "with")):
            lacking = is_lacking[own & has_origin]
            others = is_lacking[~own & has_origin]
            usual = others.mean() if len(others) else 0
            if lacking.sum() > 2 and lacking.mean() > max(_MOST_WITHOUT_A_TIME, 3 * usual):
                raise TrajectaError(
                    f"{lacking.sum():,} of the {len(lacking):,} patients {who} the event have no "
                    f"possible time in {self.time!r}, and to leave them out would bias survival. "
                    f"{option('event_time')} needs a column with the time of the event, or else "
                    "of the last contact."
                )


def _check_values(cohort: Cohort, definition: str, name: str) -> None:
    condition = Condition.parse(definition)
    condition.check(cohort.column(condition.column), name)


def _has(cohort: Cohort, definition: str) -> Bools:
    condition = Condition.parse(definition)
    return condition.holds(cohort.column(condition.column))


@dataclass(frozen=True, kw_only=True)
class FollowUp:
    """Each array is of the analysed patients."""

    event: Event
    name: str
    """Of the event, within a sentence."""
    landmark: float
    days: Floats
    """From each origin to the end."""
    happened: Bools
    competed: Bools
    at_risk: Bools
    lacks_a_status: Bools
    censoring_words: list[str]
    """The status's other values, if they are words: one may be another spelling of the event."""
    timeline: Timeline
    """For times since the landmark."""
    landmark_in_words: str

    @classmethod
    def of(cls, patients: Patients, event: Event) -> FollowUp:
        cohort = patients.cohort
        landmark = cohort.window.until_day or 0.0
        ends = event.ends(cohort)[patients.places]
        happened, competed = (own[patients.places] for own in event.happened(cohort))
        origins = cohort.origins[patients.places]
        is_known = np.ones(len(ends), bool)
        if cohort.as_of:  # What came later was not yet known.
            is_known = ~cohort.as_of.leaves_out(ends)
            ends = np.where(is_known, ends, cohort.as_of.day)
        at_risk = is_after(landmark, ends, origins, cohort.axis == "dates")
        days = (ends - origins).round(8)  # Tied times stay tied, whatever their origins.
        last = days[at_risk].max(initial=landmark)
        statuses = cohort.column(event.column).gather(patients.places)
        others = (
            statuses.filter(at_risk & is_known & ~happened & ~competed).drop_nulls().unique().sort()
        )
        return cls(
            event=event,
            name=in_a_sentence(cohort.column_labels.get(event.column, "the event")),
            landmark=landmark,
            days=days,
            happened=happened & is_known & at_risk,
            competed=competed & is_known & at_risk,
            at_risk=at_risk,
            lacks_a_status=statuses.is_null().to_numpy(),
            censoring_words=others.to_list() if others.dtype == pl.String else [],
            timeline=Timeline(Timeline.spanning(cohort, landmark, last).unit, "the landmark"),
            landmark_in_words=Timeline.of(patients).moment(landmark),
        )
