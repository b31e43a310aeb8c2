"""What every analysis can be asked for, whatever its method. `--help` reads this too."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from trajecta.runtime.errors import TrajectaError, option
from trajecta.runtime.options import check_options, setting


@dataclass(frozen=True, kw_only=True)
class Request:
    as_of: date | str | float | None = setting(
        None, "Use nothing after this date (or day), and give the status then.", metavar="DATE"
    )
    describe: Sequence[str] = setting((), "Tabulate a per-patient column by group.", metavar="COL")
    truth: str | None = setting(None, "Score the groups against known labels.", metavar="COL")
    event: str | None = setting(
        None, "Compare time to this event; needs --until-day.", metavar="COL=VALUE[,VALUE]"
    )
    event_time: str | None = setting(None, "The time of the event or of censoring.", metavar="COL")
    min_cell: int | None = setting(
        None, "Hide counts below N, and all individuals' values.", least=2
    )

    def __post_init__(self) -> None:
        if isinstance(self.describe, str):
            object.__setattr__(self, "describe", [self.describe])
        check_options(self)
        if (self.event is None) != (self.event_time is None):
            raise TrajectaError(
                f"{option('event')} and {option('event_time')} go together. Give both."
            )
        if self.event is not None and not all(self.event.partition("=")):
            raise TrajectaError(
                f"{option('event')} must look like status=2 or status=1,2, not {self.event!r}."
            )

    @property
    def columns(self) -> list[str]:
        """The per-patient columns that it needs, apart from `event_time`."""
        named = [*self.describe, self.truth, self.event and self.event.partition("=")[0]]
        return [name for name in named if name]
