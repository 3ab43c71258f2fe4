"""A summary in plain words. The terminal and the report use the same sentences."""

import math

import numpy as np

from peerjax.inference.limits import RARE_ROWS
from peerjax.report.summary import FURTHER_CHECKS, Summary, own_model, scores
from peerjax.report.wording import Figure, named, percent
from peerjax.tables import counted, quote

# A smaller difference in accuracy is within what another seed would change.
_SAME = 0.005
_WORTH_A_DECIMAL = 0.15  # The widest range whose estimate gets one.
_CLASSES_ON_A_TERMINAL = 5
# If this many checks find no wrong label, under a tenth of the labels are wrong.
_FIRST_LOOK = 30
# Labels look clean if the wrong share is below the first, and its whole range below the second.
_FEW_WRONG, _FEW_AT_MOST = 0.02, 0.1
# Below this many mended, a hundred checks are not worth it.
_WORTH_MENDING = 2
_ASSUMED = (
    "These figures are assumed, not measured: they take a wrong label to depend on the true class "
    "alone. Mistakes that lean one way, so that similar rows get the same wrong label, can be "
    "invisible here. If there are such, more labels are wrong and the accuracy is lower."
)
_UNKNOWN = {
    "pool": "No signal: the columns do not predict the labels",
    "probabilities": "No signal: the probabilities do not predict the labels",
    "shares": "There is nothing but the labels to go by",
}
_MISTAKES = {
    "random": "The mistakes look random: the checks found no pattern beyond the true class.",
    "systematic": (
        "The mistakes look systematic: similar rows tend to get the same wrong label, so figures "
        "without checks would mislead."
    ),
    "unclear": "The checks do not yet show whether the mistakes are random or systematic.",
}


def is_checked(summary: Summary) -> bool:
    return bool(summary["basis"] == "checked")


def is_known(summary: Summary) -> bool:
    """Whether there is any estimate of the noise."""
    return summary["wrong_share"] is not None


def wrong_share(summary: Summary) -> Figure:
    return Figure(*(summary[f"wrong_share{end}"] for end in ("", "_lower", "_upper")))


def accuracy(summary: Summary, model: str | None = None) -> Figure:
    """Of `model`, by default the one behind the beliefs."""
    found, own = scores(summary), own_model(summary)
    if not is_known(summary) or (model or own, "accuracy", None) not in found:
        return Figure(None, None, None)
    exact = Figure.of(found[own, "accuracy", None]).width < _WORTH_A_DECIMAL
    return Figure.of(found[model or own, "accuracy", None], digits=int(exact))


def has_plain(summary: Summary) -> bool:
    """Whether there is a model without noise handling to compare with."""
    return ("plain", "accuracy", None) in scores(summary)


def basis(summary: Summary) -> str:
    """What the figures rest on."""
    checks = summary["checks"]
    if is_checked(summary):
        return (
            f"These figures are measured on a sample of {counted(checks['sampled'], 'checked row')}"
            ". They hold for any kind of mistake, and take the checked labels to be right."
        )
    if not checks:
        return _ASSUMED
    why = "are too small a sample" if checks["sampled"] else "were chosen rather than sampled"
    return f"{_ASSUMED} The checked rows {why}, so they count as known but measure nothing."


def noise(summary: Summary) -> str:
    share, votes = wrong_share(summary), summary["votes"]
    labels = "consensus labels" if votes and votes["votes"] > summary["rows"] else "labels"
    if not is_known(summary):
        return f"{_UNKNOWN[summary['source']]}, so the noise cannot be estimated."
    if share.is_empty:
        return f"The share of wrong {labels} is unknown: it may be anything from {share.range}."
    if summary["status"] == "overlap":
        return (
            f"At most about {most_wrong(summary)} of the {labels} seem wrong, and perhaps none: "
            "the classes overlap, and overlap cannot be told from noise."
        )
    if not is_checked(summary):
        guess = f", with a best guess of {share.point}" * share.is_sharp
        return (
            f"Between {percent(share.lower)} and {most_wrong(summary)} of the {labels} look "
            f"wrong{guess}. Mistakes that lean one way would come on top."
        )
    if share.is_exact or not share.is_sharp:
        return f"{str(share).capitalize()} of the {labels} are wrong."
    amount = "Under 1%" if summary["wrong_share"] < 0.005 else f"About {share.point}"
    return f"{amount} of the {labels} are wrong (likely range {share.range})."


def most_wrong(summary: Summary) -> str:
    """The top of the range of wrong labels, and at least 1%, so that it can follow "up to"."""
    return percent(max(summary["wrong_share_upper"], 0.01))


def class_noise(summary: Summary, most: int) -> list[str]:
    """A sentence for each of the classes that most often get another label, where that is known."""
    rows = [
        row
        for row, count in zip(summary["class_noise"], summary["label_counts"], strict=False)
        if count >= RARE_ROWS and not Figure.of(row).is_empty
    ]
    sentences = []
    for row in sorted(rows, key=lambda row: -row["estimate"])[:most]:
        other = named(row["most_often"])
        label = other if len(summary["classes"]) == 2 else f"otherwise, most often {other}"
        rate = str(Figure.of(row)).capitalize()
        sentences.append(f"{rate} of true {named(row['label'])} rows are labelled {label}.")
    return sentences


def checks(summary: Summary) -> list[str]:
    """What the checked rows changed and showed."""
    if not (found := summary["checks"]):
        return []
    corrected, checked = found["corrected"], found["checked"]
    rate = percent(corrected / checked)
    lines = [f"The checks corrected {corrected:,} of {counted(checked, 'label')} ({rate})."]
    return lines + [_MISTAKES[found["mistakes"]]] * (is_checked(summary) and corrected > 0)


def wrong_after(summary: Summary) -> Figure:
    ends = [summary[f"wrong_after{end}"] for end in ("", "_lower", "_upper")]
    return Figure(*ends)._replace(digits=int(is_known(summary) and ends[2] < _WORTH_A_DECIMAL))


def cleaning(summary: Summary) -> list[str]:
    """What the cleaned table changes, how wrong it still is, and what more checks would buy."""
    files, changes = summary["files"], summary["changes"]
    kinds = {
        "confirmed": "confirmed by a check",
        "unconfirmed": "not confirmed",
        "filled": "in gaps",
    }
    parts = [f"{changes[kind]:,} {words}" for kind, words in kinds.items() if changes[kind]]
    parts = [part.partition(" ")[2] for part in parts] if len(parts) == 1 else parts
    listed = f" ({', '.join(parts)}), which {files['changes']} lists" * bool(parts)
    amount = counted(sum(changes.values()), "new label") if parts else "no new labels"
    lines = [f"{files['cleaned']} has {amount}{listed}."]
    if (column := summary["cleaned_column"]) not in summary["label_columns"]:
        start = f"{files['cleaned']} has each item's label in the column {quote(column)}"
        lines = [f"{start}. Against the votes alone, it has {amount}{listed}."]
    if kept := summary["flagged_and_kept"]:
        lines[0] += f" It leaves {counted(kept, 'flagged row')} for a check to decide."
    left = summary["rows"] - (summary["checks"] or {}).get("checked", 0)
    if is_checked(summary) and left:
        mended, more = summary["would_mend"][str(FURTHER_CHECKS)], min(FURTHER_CHECKS, left)
        amount = f"about {mended:.0f}" if mended >= 1 else "perhaps none"
        lines.append(
            f"The share of its labels that are still wrong is {wrong_after(summary)}. "
            f"Another {counted(more, 'check')} would mend {amount}."
        )
    elif is_known(summary) and left:
        lines.append(
            f"If mistakes are random, {wrong_after(summary).range} of its labels are wrong."
        )
    if conflicts := summary["conflicts"]:
        lines.append(
            f"The answers conflict on {counted(conflicts, 'row')}, which count as unchecked. To "
            f"settle them, fill in {files['conflicts']}."
        )
    return lines


def precision(summary: Summary) -> str:
    """How many checks would narrow the range of the wrong share, or nothing if none would."""
    done = summary["checks"]["sampled"] if summary["checks"] else 0
    needed = summary["checks_needed"].items()
    steps = [(rows, f"±{100 * float(margin):g}") for margin, rows in needed if rows > done]
    if not steps:
        return ""
    (rows, margin), *others = steps[:2]
    start = f"About {rows:,} checks{' in all' * bool(done)} would give the wrong share to {margin}"
    return (
        f"{start} point{'s' * (margin != '±1')}"
        + "".join(f", and {rows:,} to {to}" for rows, to in others)
        + "."
    )


def recheck(summary: Summary) -> str:
    flagged = summary["flagged"]
    if not flagged:
        return "No rows are flagged as probably wrong."
    doubt = ", though many may just be hard cases" if summary["status"] == "overlap" else ""
    return (
        f"{flagged:,} of {counted(summary['rows'], 'row')} {'is' if flagged == 1 else 'are'} "
        f"flagged as probably wrong{doubt}."
    )


def near_copies(summary: Summary) -> str:
    copies = summary["near_copies"]
    if not copies["rows"]:
        return ""
    groups, conflicts = (counted(copies[key], "group") for key in ("groups", "conflicting_groups"))
    labels = f"In {conflicts} the labels conflict." if copies["conflicting_rows"] else "They agree."
    return f"{copies['rows']:,} rows are copies or near-copies, in {groups}. {labels}"


def comparison(summary: Summary) -> str:
    ours, plain = accuracy(summary), accuracy(summary, "plain")
    if ours.is_empty:
        agreement = percent(scores(summary)[own_model(summary), "accuracy", None]["noisy"])
        return (
            f"The accuracy on true labels is {ours}. On held-out rows the model agrees with "
            f"{agreement} of the labels as given."
        )
    start = "Measured" if is_checked(summary) else "Estimated"
    own = ours if ours.is_sharp else ours.range
    other = plain.point if ours.is_sharp and plain.is_sharp else plain.range
    without = "noise handling" + " or checks" * bool(summary["checks"])
    against = f", against {other} without {without}" * has_plain(summary)
    return f"{start} accuracy on true labels: {own}{against}."


def positive_class(summary: Summary) -> list[str]:
    """With two classes, the precision and recall of the one that the criterion or rarity marks."""
    if len(summary["classes"]) != 2 or not is_known(summary):
        return []
    if (label := summary.get("positive")) is None:
        label = summary["classes"][np.argmin(summary["class_prior"])]
    model, every = own_model(summary), scores(summary)
    found = [Figure.of(every[model, name, label]) for name in ("precision", "recall")]
    return [f"For {named(label)}, precision is {found[0]} and recall {found[1]}."]


def benefit(summary: Summary) -> tuple[str, str]:
    """Whether noise handling helped: in a word or two, and in a sentence."""
    ours, plain = (scores(summary)[model, "accuracy", None] for model in ("peerjax", "plain"))
    gain = ours["estimate"] - plain["estimate"]
    if accuracy(summary).is_empty or not math.isfinite(gain):
        return "Unknown", "Neither model can be scored on the true labels."
    if abs(gain) < _SAME:
        return "About the same", "Both models are about equally accurate on this table."
    clear = ours["lower"] > plain["upper"] or ours["upper"] < plain["lower"]
    change = f"{abs(gain) * 100:.1f} points {'higher' if gain > 0 else 'lower'}"
    aid = "noise handling" + " and the checks" * bool(summary["checks"])
    sentence = f"Estimated accuracy is {change} with {aid} than without"
    if summary["status"] == "overlap":
        return "Unclear", f"{sentence}, but only if what looks like noise is not overlap."
    if clear:
        return "Yes" if gain > 0 else "No", f"{sentence}."
    # The estimates lean towards the model that made them, so the ranges must tell the same story.
    shift = (ours["lower"] + ours["upper"] - plain["lower"] - plain["upper"]) / 2
    if shift * np.sign(gain) < _SAME or abs(gain) < (ours["upper"] - ours["lower"]) / 4:
        return "Unclear", f"{sentence}, which is well within the uncertainty."
    return "Probably" if gain > 0 else "Probably not", f"{sentence}, though their ranges overlap."


def paragraphs(summary: Summary) -> list[list[str]]:
    """The findings for the terminal: the figures with their basis, then the rows to look at."""
    figures = [noise(summary)]
    if is_known(summary):
        figures += [f"  {line}" for line in class_noise(summary, _CLASSES_ON_A_TERMINAL)]
        if own_model(summary):
            figures += [comparison(summary), *(f"  {line}" for line in positive_class(summary))]
        figures.append(basis(summary))
    rows = [*checks(summary), recheck(summary), near_copies(summary)]
    return [figures, [line for line in rows if line], cleaning(summary)]


def advice(summary: Summary) -> list[str]:
    """What to do next: the verdict, and then any reason."""
    done = summary["checks"] or {"checked": 0}
    look = f"A first {_FIRST_LOOK} checks would show"
    if done["checked"] == summary["rows"]:
        return ["Every row is checked, so nothing is left to do."]
    if summary["status"] == "no_signal" and not summary["votes"]:
        verdict = "Add columns that bear on the labels, or a second opinion: nothing here does."
        if is_checked(summary):
            return [verdict, "Each further check mends only its own row."]
        return [verdict, f"{look} roughly how many labels are wrong."]
    if not is_checked(summary):
        if _looks_clean(summary):
            return ["The labels look clean.", f"{look} if many mistakes hide by leaning one way."]
        return ["Check a sample, to measure these figures and mend labels.", precision(summary)]
    if summary["would_mend"][str(FURTHER_CHECKS)] < _WORTH_MENDING:
        return ["You can stop: further checks would mend next to nothing."]
    if summary["goal"] == "measure":
        return ["Check more rows to narrow the ranges.", precision(summary)]
    return ["Check more rows for as long as what they would mend is worth your time."]


def _looks_clean(summary: Summary) -> bool:
    if summary["flagged"] or not is_known(summary):
        return False
    return bool(summary["wrong_share"] < _FEW_WRONG and summary["wrong_share_upper"] < _FEW_AT_MOST)


def next_step(summary: Summary, page: str, sheet: str) -> list[str]:
    """It leads up to the command that brings the answers back."""
    step = f"To check rows, fill in {sheet}, or answer {page} and save it as that file. Then run"
    return [" ".join(filter(None, advice(summary))), step]
