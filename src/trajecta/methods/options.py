"""The options that every method has. They lie apart from it, so that `--help` stays quick."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self

from trajecta.runtime.options import setting


@dataclass(eq=False, repr=False)
class MethodOptions:
    uses_executor: ClassVar[bool] = True

    k: int | None = setting(None, "The number of groups. By default, chosen from 2 to 8.", least=1)
    _: KW_ONLY
    resamples: int = setting(100, "Resamples for stability; 0 skips it.", least=0)
    seed: int = setting(0, "For all sampling.", least=0)
    jobs: int | None = setting(None, "Threads. By default, one per core.", least=1)

    def settled(self) -> Self:
        """A copy in which no option is left to depend on another."""
        return self

    def idle(self, markers: int) -> dict[str, str]:
        """The options that would do nothing in this run, and why."""
        return {}

    def private_model_option(self) -> str | None:
        """The option, if any, that asks for a model with patients' values in it."""
        return None
