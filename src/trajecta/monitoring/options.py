"""What `monitor` can be asked for. This imports nothing slow, since `--help` needs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from trajecta.runtime.errors import TrajectaError, option
from trajecta.runtime.options import check_options, setting


@dataclass(frozen=True, kw_only=True)
class MonitorOptions:
    as_of: date | str | float | None = setting(
        None, "Use nothing after this date (or day). By default, the last.", metavar="DATE"
    )
    by: Sequence[str] = setting((), "A column such as site, sex or age.", metavar="COL")
    leave_out: Sequence[str] = setting(
        (), "Patients who are no longer in care, as in outcome=Died,Moved.", metavar="COL=VALUES"
    )
    since: date | str | float | None = setting(
        None, "Show who has moved since this date (or day).", metavar="DATE"
    )
    test_every: str | float = setting("12m", "When the next test is due.", metavar="DAYS")
    retest_after: str | float = setting(
        "3m", "When it is due after a result over 1,000.", metavar="DAYS"
    )
    risk_from: float = setting(0.2, "The risk of rebound that counts as high.", least=0)
    jobs: int | None = setting(None, "Threads. By default, one per core.", least=1)

    def __post_init__(self) -> None:
        for name in ("by", "leave_out"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, [getattr(self, name)])
        check_options(self)
        if not all("=" in one for one in self.leave_out):
            example = option("leave_out", ["outcome=Died"])
            raise TrajectaError(f"Give a column and its values, as in {example}.")
        if self.risk_from > 1:
            raise TrajectaError(f"{option('risk_from')} is a chance, from 0 to 1, such as 0.2.")
