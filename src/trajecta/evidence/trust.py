"""The groups' sizes and stability, and the scores behind the number of them."""

from dataclasses import replace

import polars as pl

from trajecta.evidence.choice import EVEN_CLOUD, Choice
from trajecta.evidence.stability import BANDS, STABLE, verdict
from trajecta.results.figures import Chart, Figure
from trajecta.results.membership import Groups, Membership
from trajecta.results.section import TRUST, Finding, Section, sample_note
from trajecta.results.tables import Measures, Sizes, Table, with_shares
from trajecta.runtime.arrays import Floats

_HENNIG = (
    "Hennig C. Cluster-wise assessment of cluster stability. Computational Statistics & Data "
    "Analysis 2007;52:258-271."
)
_GUIDES = {"stability": STABLE, "separation": EVEN_CLOUD, "silhouette": 0}


def stability_columns(stability: Floats | None) -> dict[str, pl.Series]:
    if stability is None:
        return {}
    return {"stability": pl.Series(stability), "verdict": pl.Series(map(verdict, stability))}


def sizes_table(membership: Membership, choice: Choice | None = None) -> Sizes:
    groups = membership.groups
    frame = pl.DataFrame({groups.header: groups.names})
    if groups.meanings:
        frame = frame.with_columns(description=pl.Series(map(groups.meanings.get, groups.names)))
    table = Sizes(
        name="groups",
        title=f"{groups.header.title()}s",
        frame=with_shares(frame.with_columns(patients=membership.sizes)),
        in_summary=True,
        public=(groups.header, "description", "patients", "share", "stability", "verdict"),
        derived=("share", "stability"),
        summaries=("description", "verdict"),
        groups=(groups.header,),
        members=[membership.labels],
    )
    if choice is None:
        return table
    stability = stability_columns(choice.stability_of(membership.labels))
    known_least = max(score.known_least for score in choice.scores)
    return replace(table, frame=table.frame.with_columns(**stability), known_least=known_least)


def trust_section(choice: Choice, sizes: Sizes, groups: Groups) -> Section:
    scores = _scores_table(choice)
    stability = Chart(
        name="stability",
        caption="How well each group is found again when patients are resampled.",
        kind="stability",
        tables=[sizes],
        groups=groups,
        guides=BANDS,
    )
    by_k = Chart(
        name="choice_of_k",
        caption="Scores for each number of clusters. The one used is ringed.",
        kind="scores_by_k",
        tables=[scores],
        groups=groups,
        guides=_GUIDES,
    )
    support = Finding("support", choice.used.support, public=choice.used.support)
    items: list[Finding | Table | Figure] = [support, stability] if choice.resamples else [support]
    if choice.used.is_of_a_model:
        apart = choice.used.separation
        sentence = f"The closest two groups have a separation of {apart:.2f}; above 1.73 is a gap."
        if len(choice.used.sizes) > 1:
            items.append(Finding("separation", apart, sentence, public=apart))
        return Section(TRUST, items, notes=_cautions(choice))
    highlights = [] if choice.asked else [scores]
    return Section(TRUST, [*items, by_k, scores], highlights=highlights, notes=_cautions(choice))


def _scores_table(choice: Choice) -> Measures:
    rows = [
        {
            "k": score.k,
            "sizes": ", ".join(map(str, score.sizes)),
            "silhouette": score.silhouette,
            "separation": score.separation,
            "stability": score.stability,
            "support": score.support,
            "used": score is choice.used,
        }
        for score in choice.scores
    ]
    return Measures(
        name="choice_of_k",
        title="Scores for each number of clusters",
        frame=pl.DataFrame(rows, schema_overrides=dict.fromkeys(_GUIDES, pl.Float64)),
        note="Stability is that of the least stable cluster. A separation above 1.73 means a gap "
        f"between the closest two. Here k is {choice.used.k}. {choice.reason}",
        in_summary=True,
        public=("k", "silhouette", "separation", "stability", "support", "used"),
    )


def _cautions(choice: Choice) -> list[str]:
    cautions = []
    is_judged = choice.resamples or not choice.asked
    tested = ", or more repeatable than arbitrary slices would be" if choice.resamples else ""
    if choice.used.is_of_a_model and choice.used.k == 1:
        if not choice.asked:
            cautions.append("The data give no support for any grouping, so there is one class.")
    elif choice.used.is_of_a_model and choice.used.support == "none":
        cautions.append(
            f"The data give no support for this grouping as a whole: not all of its groups are "
            f"distinct{tested}. Some may be slices of one continuous group."
        )
    elif is_judged and all(score.support == "none" for score in choice.scores):
        cautions.append(
            "The data give no support for any grouping: at no k are all clusters "
            f"distinct{tested}. Read them as slices of one continuous cohort."
        )
    elif choice.used.support == "overlapping":
        cautions.append(
            "The clusters are repeatable, but some overlap: there is no gap between them."
        )
    if len(choice.used.sizes) < (choice.asked or 0):
        cautions.append(
            "There are fewer clusters than were asked for, because too few patients differ enough, "
            "and identical ones are never split."
        )
    return cautions


def choice_in_words(choice: Choice, patients: int) -> Section:
    methods = [f"The number of clusters was {len(choice.used.sizes)}. {choice.reason}"]
    settings = {
        "k": choice.asked,
        "choice_of_k": choice.reason,
        "resamples": choice.resamples,
        "seed": choice.seed,
    }
    if not choice.resamples:
        return Section(methods=methods, settings=settings)
    methods.append(
        f"Each cluster's stability is its mean Jaccard similarity over {choice.resamples} "
        f"bootstrap resamples of patients (Hennig 2007; seed {choice.seed})."
    )
    sampled = sample_note("Stability was measured", choice.resampled, patients)
    return Section(
        notes=sampled, methods=methods + sampled, references=[_HENNIG], settings=settings
    )
