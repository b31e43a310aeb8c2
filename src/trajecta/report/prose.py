"""The report's sentences: the findings, and a methods paragraph from the actual settings."""

from importlib.metadata import version

from trajecta.analysis.courses import Courses
from trajecta.report.display import cell
from trajecta.report.publication import Publication

REFERENCES = {
    "Farooq": "Farooq SA, et al. Revealing HIV viral load patterns using unsupervised machine "
    "learning and cluster summarization. F1000Research 2018;7:1144. "
    "doi:10.12688/f1000research.15591.1",
    "Hennig": "Hennig C. Cluster-wise assessment of cluster stability. Computational Statistics & "
    "Data Analysis 2007;52:258-271.",
    "Lynch": "Lynch ML, DeGruttola V. Ensemble clustering of longitudinal bivariate HIV biomarker "
    "profiles to group patients by patterns of disease progression. International Journal of Data "
    "Science and Analytics 2022, issue 3:305-318. doi:10.1007/s41060-022-00323-2",
}
_SCALES = {"log10": "on the log10 scale", "root": "on the square-root scale", "linear": "as given"}
_LINKAGES = {"ward": "Ward's linkage"}
_SOLVERS = {"local": "a local search", "sumt": "sequential unconstrained minimisation"}
_NAMES_CHECKED = (
    "Where a patient's results contradicted a pattern's name, such as a median or last result of "
    "200 copies/mL or more under durable suppression, a pattern that fits them was given instead."
)
_ALIGNED = {"baseline": "first value", "mean": "mean"}


def findings(publication: Publication) -> list[tuple[str, str]]:
    """Each group's name, and a sentence about it."""
    header, sentences = publication.analysis.grouping.header, []
    for row in publication.tables["groups"].frame.to_dicts():
        described = f" ({row['description']})" if row.get("description") else ""
        size = "size not shown"
        if row["patients"] is not None:
            noun = "patient" if row["patients"] == 1 else "patients"
            size = f"{row['patients']:,} {noun}, {cell('share', row['share'])}"
        score = "" if row.get("stability") is None else f" (stability {row['stability']:.2f})"
        trust = f" It is {row['verdict']}{score}." if row.get("verdict") else ""
        sentences.append((row[header], f"{described}: {size}.{trust}"))
    return sentences


def evidence(publication: Publication) -> list[str]:
    """Sentences on the figures that belong to no table."""
    quality, sentences = publication.quality, []
    if quality.get("silhouette") is not None:
        sentences.append(
            f"The clusters' mean silhouette over all markers is {quality['silhouette']:.2f}."
        )
    if "model_agreement" in quality:
        sentences.append(
            f"The saved model agrees with these clusters for {quality['model_agreement']:.1%} of "
            "the clustered patients, each judged without their own results as an exemplar. That "
            "describes the model. It is not stability, and is high even where there are no groups."
        )
    return sentences


def against_truth(publication: Publication) -> str | None:
    scores = publication.quality.get("truth")
    return scores and f"The adjusted Rand index against the known labels is {scores['ari']:.2f}."


def log_rank(publication: Publication) -> str | None:
    test = publication.quality.get("log_rank")
    if not test:
        return None
    p = "< 0.001" if test["p"] < 0.001 else f"= {test['p']:.3f}"
    return (
        f"Log-rank test, with no continuity correction: chi-square {test['statistic']:.1f} on "
        f"{test['df']} df, p {p}."
    )


def methods(publication: Publication) -> str:
    analysis = publication.analysis
    request, cohort = analysis.request, analysis.cohort
    sentences = [f"We used {cohort.window}."] if cohort.window else []
    if cohort.as_of:
        sentences.append(f"Nothing after {cohort.as_of} was used.")
    sentences += {"patterns": _patterns, "cluster": _clusters, "classify": _classification}[
        analysis.kind
    ](publication)
    sentences += [
        f"Results of {name} at or under {found.limit:.4g} copies/mL were taken as below "
        "the assay's limit."
        for name, found in analysis.courses.items()
        if found.limit
    ]
    sentences += [
        f"Results of {name} stored as {limit:.4g} copies/mL were taken as below that limit."
        for name, found in analysis.courses.items()
        for limit in found.coding.older_limits
    ]
    if request.resamples and analysis.tree:
        sentences.append(
            f"Each cluster's stability is its mean Jaccard similarity over {request.resamples} "
            f"bootstrap resamples of patients (Hennig 2007; seed {request.seed})."
        )
    if "survival" in analysis.tables:
        test = " and compared by the log-rank test" if analysis.quality["log_rank"] else ""
        sentences.append(
            f"Time to event ({request.event}, with any other value censored) was estimated in each "
            f"group by the Kaplan-Meier method{test}, among patients still at risk after a "
            f"landmark on day {cohort.window.until_day:g}."
        )
    sentences += analysis.sampling
    return " ".join([*sentences, f"Analyses used Trajecta {version('trajecta')}."])


def _patterns(publication: Publication) -> list[str]:
    analysis = publication.analysis
    return [
        f"For each patient with at least {analysis.settings['min_results']} viral loads, we "
        "computed the four features of Farooq et al. (2018) from log10(copies + 10): relative "
        "area, weighted recency reliability, adjusted maximal difference and interquartile range.",
        "Results that were undetected or below a limit were coded as 0 copies, those detected "
        "below a limit as that limit, up to 48, and those above a limit as that limit.",
        "Features were min-max scaled and clustered by Ward's method, cut at "
        f"k = {len(analysis.tables['clusters'].frame)}.",
        "A cluster took the pattern that a reference model, fitted on the cohort of Farooq et al., "
        "gave to at least 90% of its members; in other clusters, patients kept their own "
        "reference label.",
        _NAMES_CHECKED,
    ]


def _scale_in_words(name: str, courses: Courses) -> str:
    floor = (
        f", floored at {courses.coding.floor:.4g} copies/mL" if courses.coding.kind == "vl" else ""
    )
    return f"{name} ({_SCALES[courses.scale]}{floor})"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _clusters(publication: Publication) -> list[str]:
    analysis, settings = publication.analysis, publication.analysis.settings
    markers = " and ".join(_scale_in_words(*found) for found in analysis.courses.items())
    linkage = _LINKAGES.get(settings["linkage"], f"{settings['linkage']} linkage")
    source = "We used the settings of Lynch and DeGruttola (2022)."
    if departures := settings["differs_from_lynch2022"]:
        source = (
            "The approach was adapted from Lynch and DeGruttola (2022), and differs from theirs in "
            f"the {_listed(departures)}."
        )
    sentences = [
        source,
        f"Patients with at least {settings['min_results']} results of {markers} were compared by "
        f"{settings['distance']}.",
    ]
    if settings["align"] in _ALIGNED:
        sentences.append(f"Each patient's {_ALIGNED[settings['align']]} was subtracted first.")
    factors = "; ".join(
        f"{name}: scale {scale:.3g}, weight {settings['weights'][name]:g}"
        for name, scale in settings["scales"].items()
    )
    if len(analysis.courses) == 1:
        sentences.append(f"They were clustered by {linkage}.")
    elif settings["combine"] == "joint":
        sentences.append(
            "The markers were combined as the root mean square of their scaled distances "
            f"({factors}), and clustered by {linkage}."
        )
    else:
        sentences.append(
            f"Each marker was clustered by {linkage}, and the trees were combined by fitting an "
            f"ultrametric to their scaled {settings['descriptor']} distances ({factors}) by least "
            f"squares, with {_SOLVERS[settings['solver']]}."
        )
    k = len(analysis.grouping.names)
    sentences.append(f"The number of clusters was {k}. {settings['choice_of_k']}")
    if analysis.tree and len(analysis.tree.leaves) < len(analysis.assignments):
        sentences.append(
            f"Trees were built on a random sample of {settings['sample']:,} patients, and the "
            "others were assigned by their nearest exemplars."
        )
    return sentences


def _classification(publication: Publication) -> list[str]:
    settings = publication.analysis.settings
    if "distance" in settings:
        return [
            "Patients were assigned to the clusters of an earlier analysis by their nearest "
            f"exemplars under {settings['distance']}."
        ]
    model = f"a {settings['model']} classifier fitted on an earlier cohort"
    if settings["model"] == "reference":
        model = "a multinomial logistic model fitted on that paper's cohort"
    return [
        "Patients' viral loads were reduced to the four features of Farooq et al. (2018), and "
        f"classified by {model}.",
        *([] if settings["unchecked"] else [_NAMES_CHECKED]),
    ]
