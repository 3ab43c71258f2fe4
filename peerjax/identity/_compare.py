"""Sets a stored description against a job's."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Description = Mapping[str, Any]

# A value that is longer than this is a hash or a list, and showing it would not help.
_LONGEST_SHOWN = 40


class Verdict(NamedTuple):
    """The names of what differs between two jobs and of what cannot be compared, and old values."""

    differs: Sequence[str] = ()
    unverified: Sequence[str] = ()
    changes: Sequence[str] = ()

    def __or__(self, other: "Verdict") -> "Verdict":
        return Verdict(*([*dict.fromkeys([*a, *b])] for a, b in zip(self, other, strict=True)))

    def enforce(self, stored: str, advice: str) -> None:
        """Refuses to take up what is `stored` for another job, and warns if it may be one."""
        if self.differs:
            changes = f" ({'; '.join(self.changes)})" if self.changes else ""
            raise ValueError(
                f"{stored} belongs to a job that differs in {', '.join(self.differs)}{changes}. "
                f"{advice}"
            )
        if self.unverified:
            warnings.warn(
                f"{stored} was written by another version of peerjax or Python. Its data, seeds "
                f"and settings match, but its {', '.join(self.unverified)} cannot be verified; if "
                f"they have changed, choose another folder.",
                stacklevel=2,
            )


def compare(saved: Description, job: Description) -> Verdict:
    """The verdict on `saved`.

    >>> compare({"fields": {"steps": 30, "seed": 1}}, {"fields": {"steps": 60, "seed": 1}})
    Verdict(differs=['steps'], unverified=[], changes=['steps was 30, now 60'])
    """
    changed = list(_changed(saved["fields"], job["fields"]))
    differs, unverified, knock_on = [*dict.fromkeys(name for name, _ in changed)], [], []
    changes = [text for _, text in changed if text]
    if "programs" not in saved:
        return Verdict(differs, list(job.get("programs", ())), changes)
    before, now = saved["environment"], job["environment"]
    for name in {**job["programs"], **saved["programs"]}:
        old, new = (one["programs"].get(name, {}) for one in (saved, job))
        if old.get("traced") == new.get("traced"):
            continue
        if old and new and before != now and before["python"] != now["python"]:
            unverified.append(name)
        elif old.get("source") != new.get("source"):
            differs.append(name)
        elif before == now:
            knock_on.append(name)
        elif before["peerjax"] != now["peerjax"]:
            unverified.append(name)
    # A wider model changes the optimiser's program too, so name the cause where it is known.
    return Verdict(differs or knock_on, unverified, changes)


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each field that differs, with both its values if they are worth showing."""
    for name in {**new, **old}:
        was, now = old.get(name), new.get(name)
        if name == "method" and was and now:
            shared = ({key: one[key] for key in now if key in was} for one in (was, now))
            yield from ((name, text) for _, text in _changed(*shared))
        elif was != now:
            short = max(len(str(was)), len(str(now))) <= _LONGEST_SHOWN and None not in (was, now)
            yield name, f"{name} was {was}, now {now}" * short
