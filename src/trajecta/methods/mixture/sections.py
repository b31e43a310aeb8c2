"""What the mixture method adds to a report."""

from dataclasses import replace

import numpy as np
import polars as pl

from trajecta.cohort.timeline import Timeline
from trajecta.evidence.curves import GroupCurves, curve_charts
from trajecta.methods.mixture.curves import UNDER_THE_LIMIT, curves_by_k_table, fitted_table
from trajecta.methods.mixture.estimates import parameters_table
from trajecta.methods.mixture.fit import MixtureFit
from trajecta.methods.mixture.options import RANDOM_EFFECTS, MixtureOptions
from trajecta.methods.mixture.uncertainty import MOST_MEASURED
from trajecta.mixed.search import Maximum
from trajecta.numerics.scales import SCALE_WORDS
from trajecta.results.membership import Groups
from trajecta.results.numbers import number
from trajecta.results.section import TRUST, Answer, Finding, Section, sample_note
from trajecta.results.tables import Measures
from trajecta.runtime.arrays import Floats

_REFERENCES = [
    "Biernacki C, Celeux G, Govaert G. Assessing a mixture model for clustering with the "
    "integrated completed likelihood. IEEE Transactions on Pattern Analysis and Machine "
    "Intelligence 2000;22:719-725.",
    "Proust-Lima C, Philipps V, Liquet B. Estimation of extended mixed models using latent classes "
    "and latent processes: the R package lcmm. Journal of Statistical Software 2017;78(2):1-56.",
]
_RANDOM_WORDS = ("no random effects", "a random intercept", "a random intercept and slope")
_CRITERIA = ("log_likelihood", "parameters", "bic", "icl", "entropy")


def mixture_sections(fit: MixtureFit, options: MixtureOptions) -> list[Section]:
    groups = fit.membership.without_empty().groups
    by_k = GroupCurves(
        table=curves_by_k_table(fit),
        caption="the curves for each number of classes.",
        of_limit=UNDER_THE_LIMIT,
    )
    all_groups = Groups.numbered(len(fit.selection.maxima))
    by_k_charts = curve_charts(fit.patients, by_k, all_groups, "curves_by_k")
    observed = GroupCurves(
        table=fitted_table(fit),
        caption="mean results in each class (dots), and the means of their fitted values (lines).",
        of_limit="In both, whatever is under the usual lower limit counts as that limit.",
    )
    checks = curve_charts(fit.patients, observed, groups, "observed_and_fitted")
    criteria = fit.criteria(fit.maximum, fit.cases)
    findings = [Finding(name, value, public=value) for name, value in criteria.items()]
    fits = _fits_table(fit)
    starts = _checks(fits)
    parameters = parameters_table(fit)
    answers = {
        "6a": Answer("Methods says which random effects were tried."),
        "6b": Answer("Methods says which variances were tried."),
        "7": Answer("Methods gives the shape. The author may run others, and compare the runs."),
        "9": Answer("Methods.", [starts]),
        "10": Answer("Methods.", [fits]),
        "11": Answer("", [fits]),
        "12": Answer("", [fits]),
        "13": Answer("", [fits]),
        "14b": Answer("", by_k_charts),
        "15": Answer("", [parameters]),
    }
    return [
        _in_words(fit, options),
        Section(TRUST, [*findings, fits, _classes_table(fit)], highlights=[_brief(fits)]),
        Section("The fitted model", [starts, *by_k_charts, *checks, parameters], answers=answers),
    ]


def _certainty(maximum: Maximum) -> tuple[Floats, Floats]:
    """Each class's mean probability among its members, and its odds of correct classification."""
    sizes = maximum.sizes
    totals = np.bincount(maximum.labels, maximum.probabilities.max(axis=1), minlength=len(sizes))
    means = (totals / np.maximum(sizes, 1))[sizes > 0]
    shares = np.exp(maximum.parameters.log_shares)[sizes > 0]
    # Where every member is certain the odds are infinite, and are left blank.
    doubts = np.where(means < 1 - 1e-9, 1 - means, np.nan)
    return means, means / doubts * (1 - shares) / shares


def _fits_table(fit: MixtureFit) -> Measures:
    rows = []
    for maximum in fit.selection.maxima:
        means, odds = _certainty(maximum)
        found = fit.criteria(maximum, fit.searched_cases) | {
            "sizes": ", ".join(map(str, maximum.sizes)),
            "mean_probability": means.min(),
            "odds_of_correct_classification": np.fmin.reduce(odds),
        }
        row = {
            "k": maximum.structure.k,
            **(found if maximum.has_converged else dict.fromkeys(found)),
            "starts": maximum.starts,
            "reached_best": maximum.reached,
            "converged": maximum.has_converged,
            "used": maximum is fit.selection.best,
        }
        rows.append(row)
    sampled = sample_note("These fits are", len(fit.searched), len(fit.patients))
    note = "Lower BIC and ICL are better; ICL also asks that classes overlap little."
    return Measures(
        name="choice_of_k",
        title="Fits for each number of classes",
        frame=pl.DataFrame(rows, infer_schema_length=None).fill_nan(None),
        note=" ".join([note, *sampled]),
        on_page=("k", *_CRITERIA, "sizes", "used"),
        in_summary=True,
        public=("k", *_CRITERIA, "starts", "reached_best", "converged", "used"),
    )


def _checks(fits: Measures) -> Measures:
    """The rest of that table, which is too wide for a page."""
    return replace(
        fits,
        name=None,
        in_summary=False,
        title="Checks of each fit",
        note="The mean probability and the odds are those of the least certain class, and should "
        "pass 0.7 and 5. A best fit that only one start reached may not be the best there is. One "
        "that did not converge has no figures.",
        on_page=["k", *(name for name in fits.frame.columns if name not in fits.on_page)],
    )


def _brief(fits: Measures) -> Measures:
    on_page = ("k", "bic", "icl", "entropy", "sizes", "used")
    return replace(fits, name=None, in_summary=False, on_page=on_page)


def _classes_table(fit: MixtureFit) -> Measures:
    means, odds = _certainty(fit.maximum)
    figures = {"mean_probability": means, "odds_of_correct_classification": odds}
    names = fit.membership.without_empty().groups.names
    return Measures(
        name="classification",
        title="How surely each class's patients belong to it",
        frame=pl.DataFrame({"cluster": names, **figures}).fill_nan(None),
        note="The odds compare a member's probability with the class's share. They are blank where "
        "every member is certain.",
        public=("cluster", *figures),
        groups=("cluster",),
        derived=list(figures),
    )


def _in_words(fit: MixtureFit, options: MixtureOptions) -> Section:
    structure = fit.maximum.structure
    selection = fit.selection
    cohort = fit.patients.cohort
    markers = " and ".join(
        f"{own.in_a_sentence} ({SCALE_WORDS[own.scale]})" for own in fit.patients.courses.values()
    )
    timeline = Timeline.of(fit.patients)
    knots = "; ".join(
        f"{courses.in_a_sentence}: {timeline.unit} "
        + ", ".join(number(knot / timeline.length) for knot in design.basis.knots)
        for courses, design in zip(fit.patients.courses.values(), fit.designs, strict=True)
    )
    curve = f"a {options.curve} function of time"
    if options.curve == "spline":
        curve = f"a natural cubic spline in time (knots for {knots})"
    origins = {"first": "each patient's first result", "zero": "time zero of the data"}
    origin = origins.get(cohort.window.origin, timeline.since)
    needed = fit.patients.intake.min_results
    who = f"at least {needed} results of each marker" if needed else "any result"
    variance = "own" if structure.has_own_variances else "shared"
    noise = "its own" if structure.has_own_variances else "one shared"
    methods = [
        f"We fitted a latent-class linear mixed model (as in Proust-Lima et al. 2017) to "
        f"{markers}, for all patients with {who}, by maximum likelihood with weak priors.",
        f"Each class's mean was {curve}, counted from {origin}. The model had "
        f"{_RANDOM_WORDS[structure.random]} for each patient and marker, and each class had "
        f"{noise} residual variance for each marker.",
    ]
    if structure.is_censored.any():
        methods.append(
            "A result beyond an assay's limit contributed the probability of lying beyond it, "
            "approximated by expectation propagation."
        )
    chosen = []
    if len(selection.random_bics) > 1:
        chosen.append(
            f"With one class, {_RANDOM_WORDS[structure.random]} gave a lower BIC than the other "
            "kinds of random effect."
        )
    if selection.variance_gain is not None:
        verb = "lowered" if selection.variance_gain > 0 else "did not lower"
        chosen.append(f"Giving classes their own variances {verb} the BIC.")
    sampled = sample_note("The model was chosen", len(fit.searched), len(fit.patients))
    sampled += sample_note("Standard errors were estimated", MOST_MEASURED, len(fit.patients))
    methods += [
        *chosen,
        f"The best of {selection.best.starts} starts was kept, and each patient was assigned to "
        "their most probable class. Fits were compared by BIC and the integrated completed "
        "likelihood (ICL; Biernacki et al. 2000). Intervals come from the observed information.",
        *sampled,
    ]
    notes: list[str | Finding] = [
        f"Time is counted from {origin}. The model has {_RANDOM_WORDS[structure.random]}, and "
        f"{variance} variances. {' '.join(chosen)}".strip(),
        *sampled,
    ]
    if fit.uncertainty.covariance is None:
        notes.append(
            "The data leave some parameters open, so no interval is given. Try a smaller k."
        )
    if selection.best.starts > 1 and selection.best.reached == 1:
        notes.append("Only one start reached this fit. A larger --starts may find a better one.")
    settings = {
        "curve": options.curve,
        "random": RANDOM_EFFECTS[structure.random],
        "variance": variance,
        "starts": options.starts,
    }
    columns = {"cluster": fit.membership.column(), **fit.membership.probability_columns()}
    return Section(
        notes=notes, methods=methods, references=_REFERENCES, settings=settings, columns=columns
    )
