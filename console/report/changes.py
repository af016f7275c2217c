"""What differs between two runs: in their results, and in what they ran on."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from console.base.files import digest
from console.base.text import listed, short_hashes
from console.errors import ConsoleError
from console.judge.answer import Answer, Layout, Row, TrialKey
from console.model.error_texts import error_kind
from console.model.job import Lane, Patch
from console.model.vocabulary import Colour, Status
from console.questions.sweep.answer import SweepAnswer, counts_in_words
from console.report.causes import has_results
from console.report.packages import versions_on_base
from console.report.platform import frameworks_of, gpus_of
from console.report.wording import describe_size
from console.run.store.index.listing import Listed, recipe_key
from console.run.store.runs import PatchFile, StoredRun
from console.run.store.state import RunState
from console.trees.change_ids import change_id

MAX_EARLIER_RUNS = 10
_SOFTWARE = "packages, variables or settings"
_Facts = dict[tuple[str, str, Lane | None], str]  # by kind, name and lane


class Change(NamedTuple):
    """None stands for what one of the runs lacks."""

    kind: str  # a kind of question, `test`, `reach`; or `base`, `patch`, `recipe`, `host`
    item: str
    was: str | None
    now: str | None
    is_result: bool
    lane: Lane | None = None
    patch: str | None = None
    within: str | None = None  # a test's question
    detail: str | None = None
    colour: Colour | None = None  # of what it is now

    @property
    def has_digests(self) -> bool:
        """Whether `was` and `now` start with a digest of some content."""
        return not self.is_result and (self.kind == "patch" or self.item in ("recipe", _SOFTWARE))


def runs_before(state: RunState, listing: list[Listed]) -> list[RunState]:
    """The recipe's last run with a verdict, and then those that have what that one left out."""
    manifest, recipe = state.manifest, recipe_key(state.manifest)
    lacking = _asked(set(manifest.questions).difference(state.left_out), manifest.chosen_variants)
    chosen = set(manifest.chosen_variants)
    found: list[RunState] = []
    for run in listing:
        if run.recipe != recipe or run.order >= manifest.order or not run.has_verdict:
            continue
        # Runs with no recipe's file belong together only if they ask the same.
        if not lacking & _asked(run.questions, run.variants):
            if found or not manifest.recipe_path:
                continue
            if chosen and chosen <= {*run.all_variants} - {*run.variants}:
                continue  # it left out all of this run's variants
        try:
            found.append(RunState(StoredRun(run.path)))
        except ConsoleError:
            continue
        lacking &= _asked(run.all_questions, run.all_variants) - _asked(run.questions, run.variants)
        if not lacking or len(found) == MAX_EARLIER_RUNS:
            break
    return found


def _asked(questions: Iterable[str], variants: list[str]) -> set[tuple[str, str]]:
    return set(itertools.product(questions, variants or [""]))


def changes_between(earlier: list[RunState], now: RunState) -> list[Change]:
    """`earlier` has the newest first. With none, every result is new."""
    results = list(_changed_results(earlier, now))
    if not earlier:
        return results
    was = earlier[0]
    for patch in dict.fromkeys([*was.judgement.unreached, *now.judgement.unreached]):
        words = ["none" if patch in state.judgement.unreached else "some" for state in (was, now)]
        if words[0] != words[1]:
            results.append(
                Change("reach", "changed lines run", words[0], words[1], True, patch=patch)
            )
    return results + list(_changed_circumstances(was, now, explains=bool(results)))


# Results


def _changed_results(earlier: list[RunState], now: RunState) -> Iterator[Change]:
    states = [*earlier, now]
    has_one_host = all(len(state.host_names) == 1 for state in states)
    has_one_variant = all(len(state.variants) == 1 for state in states)
    has_one_patch = all(len(state.manifest.patches) <= 1 for state in states)

    def by_trial(answers: list[Answer]) -> dict[TrialKey, Answer]:
        """A run's only host, variant or patch stands for the other run's under any name."""
        return {
            TrialKey(
                answer.question.key,
                patch=None if has_one_patch else answer.patch,
                lane=Lane(
                    "" if has_one_host else answer.host, "" if has_one_variant else answer.variant
                ),
            ): answer
            for answer in answers
        }

    old: dict[TrialKey, Answer] = {}
    for state in reversed(earlier):
        old |= by_trial(state.judgement.answers)
    new = by_trial(now.judgement.answers)
    for key, answer in new.items():
        yield from _changed_answer(old.get(key), answer)
    asked = now.manifest.all_questions
    for key, answer in by_trial(earlier[0].judgement.answers if earlier else []).items():
        was_left_out = (
            {"--item", "--patch"} & {*now.manifest.other_flags}
            or now.judgement.has_standing
            or now.left_out
        )
        if answer.variant in now.manifest.variants_left_out:
            continue
        if key not in new and not (was_left_out and key.question in asked):
            yield _change_of(answer, was=answer.headline, now=None)


def _change_of(answer: Answer, was: str | None, now: str | None) -> Change:
    question = answer.question
    return Change(question.kind, question.name, was, now, True, answer.lane, answer.patch)


def _changed_answer(old: Answer | None, new: Answer) -> Iterator[Change]:
    def verdict(answer: Answer) -> tuple[object, ...]:
        return answer.headline, answer.reason, answer.colour, answer.counts

    has_changed = old is None or verdict(old) != verdict(new)
    if has_changed:
        change = _change_of(new, was=old.headline if old else None, now=new.headline)
        details = [new.reason, new.excuse and f"does not count: {new.excuse}"]
        if old and old.headline == new.headline:
            details.append(f"it was {old.reason or old.colour}")
        detail = "; ".join(filter(None, details))
        yield change._replace(detail=detail or None, colour=new.colour if new.counts else None)
    if old is None or not (has_results(old) and has_results(new)):
        return
    if isinstance(old, SweepAnswer) and isinstance(new, SweepAnswer) and not has_changed:
        counts = [version.after if version.patch else version.before for version in (old, new)]
        if counts[1][Status.PASSED] < counts[0][Status.PASSED]:  # as when the host lost its GPU
            change = _change_of(new, *(counts_in_words(count) for count in counts))
            yield change._replace(detail="fewer tests pass")
    before, after = ({row.test: row for row in answer.rows()} for answer in (old, new))
    if has_changed and len(before | after) == 1 and new.layout is not Layout.CHANGES:
        return  # its one row would say the same
    for test in after | before:
        was, now = before.get(test), after.get(test)
        if _state_of(was) != _state_of(now):
            yield Change(
                kind="test",
                item=test,
                was=was and (was.verdict or old.headline),
                now=now and (now.verdict or new.headline),
                is_result=True,
                lane=new.lane,
                patch=new.patch,
                within=new.question.name,
                detail=now and (_error_of(now) or now.reason),
                colour=now and now.mark,
            )


def _error_of(row: Row) -> str:
    last = row.after or row.before
    return (last.message or "") if last and last.failed else ""


def _state_of(row: Row | None) -> object:
    return row and (row.verdict, row.reason, error_kind(_error_of(row)))


# What they ran on


def _changed_circumstances(was: RunState, now: RunState, explains: bool) -> Iterator[Change]:
    """With `explains` a result has changed, so even a hint at the cause is wanted."""
    old, new = was.manifest, now.manifest
    if old.base != new.base:
        yield Change("base", "base", old.base, new.base, False, detail=f"“{new.base_subject}”")
    # An earlier release stored only the patch as it was applied.
    as_applied = any(patch.commit and not patch.change for patch in old.patches + new.patches)
    facts: list[_Facts] = [_of_patches(state, as_applied) for state in (was, now)]
    written = [m.recipe | {"project settings": m.project_settings} for m in (old, new)]
    if keys := [
        key for key in written[0] | written[1] if written[0].get(key) != written[1].get(key)
    ]:
        hashes = [digest(text)[:8] for text in written]
        yield Change("recipe", "recipe", hashes[0], hashes[1], False, detail=f"in {listed(keys)}")
    if was.host_names != now.host_names:
        yield Change("host", "hosts", listed(was.host_names), listed(now.host_names), False)
    if old.chosen_variants != new.chosen_variants:
        names = [listed(manifest.chosen_variants) or None for manifest in (old, new)]
        yield Change("recipe", "variants", names[0], names[1], False)
    for old_lane, lane in _paired_lanes(was, now):
        # The fingerprint also covers the card's number, which a batch deals out anew each time.
        in_full = explains and _cards_of(was, old_lane) == _cards_of(now, lane)
        sides = _of_host(was, old_lane, in_full), _of_host(now, lane, in_full)
        if all(sides):
            # A release that did not note frameworks must not read as one that had none.
            loaded = frameworks_of(was, old_lane), frameworks_of(now, lane)
            for into, own, frameworks in zip(facts, sides, loaded, strict=True):
                known = own | frameworks if all(loaded) else own
                into |= {("host", name, lane): value for name, value in known.items()}
    sources = {_name_of(patch): patch.source for patch in new.patches}
    for key in facts[1] | facts[0]:
        kind, name, in_lane = key
        if facts[0].get(key) != facts[1].get(key):
            change = Change(kind, name, facts[0].get(key), facts[1].get(key), False, lane=in_lane)
            yield change._replace(detail=sources.get(name))


def _paired_lanes(was: RunState, now: RunState) -> Iterator[tuple[Lane, Lane]]:
    has_one_host = len(was.host_names) == len(now.host_names) == 1
    has_one_variant = len(was.variants) == len(now.variants) == 1
    for new, old in itertools.product(now.lanes, was.lanes):
        is_same_host = has_one_host or old.host == new.host
        if is_same_host and (has_one_variant or old.variant == new.variant):
            yield old, new


def _name_of(patch: Patch) -> str:
    return f"patch {short_hashes(patch.name)}"


def _of_patches(state: RunState, as_applied: bool) -> _Facts:
    run, manifest = state.run, state.manifest
    facts: _Facts = {}
    for patch in manifest.patches:
        content = run.change_of(patch._replace(change="") if as_applied else patch)
        change = f"{content[-8:]} ({describe_size(patch.files)})"
        facts["patch", _name_of(patch), None] = patch.problem or change
    if (path := run.path_of(PatchFile(None))).exists():
        facts["patch", "base patches", None] = change_id(path.read_bytes())[:8]
    for file, content in manifest.triggers.items():
        facts["patch", f"trigger {file}", None] = content[:8]
    options = manifest.options._replace(hosts=[], variants=[], base="", fetch=False)
    if flags := options.as_flags():
        facts["recipe", "flags", None] = " ".join(flags)
    return facts


def _cards_of(state: RunState, lane: Lane) -> object:
    described = state.jobs_on(lane)[0].evidence.described
    return described and [device.number for device in described.devices]


def _of_host(state: RunState, lane: Lane, in_full: bool) -> dict[str, str]:
    described = state.jobs_on(lane)[0].evidence.described
    if described is None:
        return {}
    facts = {"GPU": gpus_of(state, lane), "Python": described.python, "pytest": described.pytest}
    if image := state.jobs_on(lane)[0].job.host.machine.image:
        facts["image"] = f"{image} {described.image[:19]}".strip()
    if in_full:
        facts[_SOFTWARE] = described.fingerprint[:8]
    facts |= versions_on_base(state, lane)
    return facts | {"system": described.system} | described.record | described.variables
