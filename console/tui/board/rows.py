"""The rows of Home's panes of recipes, runs and patches, and what it says of the selected one."""

import os
import time

from rich.text import Text

from console.authoring.local_patches import Fit, Kind, LocalPatch
from console.base.text import listed, local_time, short_hashes
from console.model.job import Lane
from console.model.vocabulary import Colour, MeasureOutcome, Outcome
from console.report.views.board import RecipeEntry, age, short_names
from console.report.wording import changed_lines
from console.run.store.index.listing import Listed
from console.run.store.index.proofs import Proof
from console.trees.change_ids import STACKED
from console.tui import look
from console.tui.board.pane import PaneRow
from console.tui.board.survey import Facts

RECIPE_COLUMNS = ["Outcome", "Was", "Since", "Host", "Age", "Title"]
RUN_COLUMNS = ["Outcome", "Host", "Age", "Run"]
PATCH_COLUMNS = ["Size", "Applies", "Proof"]
_GOOD = {
    Outcome.FIXED,
    Outcome.TEST_ADDED,
    Outcome.ALREADY_FIXED,
    MeasureOutcome.BETTER,
    MeasureOutcome.SAME,
}
_FITS = {
    Fit.APPLIES: Text("yes"),
    Fit.CONFLICTS: Text("conflict", "red"),
    Fit.LANDED: Text("landed", "dim"),
    Fit.UNREADABLE: Text("no patch", "red"),
    Fit.NOT_TRIED: Text("–", "dim"),
}
_WHY_STALE = "Stale: its {} changed since that run. s runs it again."
_RUN_WORDS: dict[str, str] = {Colour.GREEN: "passed", Colour.RED: "failed"}
_PROOF_WORDS = {Colour.RED: "fails", Colour.UNDECIDED: "undecided"}


def _dim(content: str) -> Text:
    return look.line(content, "dim")


def _where(lanes: list[Lane]) -> str:
    """Such as `a, b (old, new)`."""
    hosts = dict.fromkeys(lane.host for lane in lanes)
    variants = dict.fromkeys(lane.variant for lane in lanes)
    return str(Lane(", ".join(hosts), ", ".join(variants)))


def _age(run: Listed) -> Text:
    return _dim(age(time.time() - run.created))


def outcome_of(run: Listed, facts: Facts) -> Text:
    """What gives the run its colour comes first, since a narrow column shows only the start."""
    if run.is_unfinished:
        own = [job.is_waiting for job in facts.jobs if job.run.id == run.id]
        return look.badge(Colour.PENDING, "queued" if own and all(own) else "running")
    names = sorted(run.outcomes, key=lambda name: (name in _GOOD) != (run.colour is Colour.GREEN))
    words = [f"{run.outcomes[name]} {name}" for name in names]
    looks_good = _GOOD.issuperset(names)
    if not words or not run.has_verdict or (looks_good and run.colour is not Colour.GREEN):
        words.insert(0, _RUN_WORDS.get(run.status, run.status))
    return look.badge(run.colour or Colour.UNDECIDED, ", ".join(words))


# Recipes


def _since(entry: RecipeEntry, facts: Facts) -> Text:
    run = entry.last
    if run is None or run.colour is None:
        return Text()
    if run.id not in facts.drift:
        return _dim("…")
    if drift := facts.drift[run.id]:
        return look.line(f"stale: {'+'.join(drift)}", "bold yellow")
    if run.other_flags:
        return look.line(f"with {run.other_flags[0]}", "yellow" if _is_off_recipe(run) else "dim")
    return _dim("unchecked" if facts.drift[run.id] is None else "same")


def _is_off_recipe(run: Listed) -> bool:
    """A nightly run on the newest base is as good as one of the recipe itself."""
    return bool(run.other_flags) and not (run.other_flags == ["--base"] and run.has_fetched)


def needs_a_run(entry: RecipeEntry, facts: Facts) -> bool:
    run = entry.last
    if entry.found.recipe is None or (run and run.is_unfinished):
        return False
    return (
        not run
        or run.colour is not Colour.GREEN
        or _is_off_recipe(run)
        or bool(facts.drift.get(run.id))
    )


def recipe_rows(facts: Facts) -> list[PaneRow]:
    names = short_names([entry.found.path for entry in facts.entries])
    rows = []
    for entry in facts.entries:
        found, run = entry.found, entry.last
        cells = [look.line(names[found.path]), *(Text() for _ in RECIPE_COLUMNS)]
        if found.recipe is None:
            cells[1] = look.badge(Colour.RED, "has mistakes")
        elif run is None:
            cells[1] = look.badge(None, "not run" if facts.has_all_runs else "…")
            cells[4] = _dim(_where([host.lane for host in found.recipe.hosts]))
            cells[6] = _dim(found.recipe.data.get("title", ""))
        else:
            was = (
                look.badge(entry.before.colour, "")
                if entry.before and entry.has_changed
                else Text()
            )
            hosts = look.line(_where(run.lanes))
            cells[1:] = (
                outcome_of(run, facts),
                was,
                _since(entry, facts),
                hosts,
                _age(run),
                _dim(run.heading),
            )
        rows.append(PaneRow(found.path, cells))
    return rows


def about_recipe(entry: RecipeEntry, facts: Facts) -> Text:
    found, run, recipe = entry.found, entry.last, entry.found.recipe
    if recipe is None:
        mistakes = found.mistakes.replace(f"{found.path}: ", "")
        return look.prose(mistakes, "red") + Text("\nPress e to edit it.", "dim")
    title = run.heading if run else recipe.data.get("title", "")
    lines = [
        Text.assemble(look.text(title and f"{title}  ", "bold"), _dim(os.path.relpath(found.path)))
    ]
    if run:
        last = Text.assemble(outcome_of(run, facts), f" at {local_time(run.created)}")
        if entry.before and entry.has_changed:
            last = Text.assemble(
                last, "; it was ", outcome_of(entry.before, facts), (" (= compares)", "dim")
            )
        lines.append(last)
        if drift := facts.drift.get(run.id):
            lines.append(Text(_WHY_STALE.format(" and its ".join(drift)), "yellow"))
        elif run.other_flags:
            lines.append(
                Text(
                    f"That run had {listed(run.other_flags)}. s runs the recipe as it is.", "yellow"
                )
            )
        elif facts.drift.get(run.id, []) is None:
            lines.append(
                Text("Only its remote knows whether its patch or base has changed.", "dim")
            )
    if run:  # the preview has its table
        return Text("\n").join(lines)
    details = [f"patch: {short_hashes(patch.name)}" for patch in recipe.patches]
    details += [f"{question.kind}: {question.name}" for question in recipe.questions[:100]]
    details.append(f"hosts: {', '.join(host.name for host in recipe.plain_hosts)}")
    details += [f"variant: {variant.name}" for variant in recipe.variants]
    return Text("\n").join([*lines, *map(look.line, details)])


# Runs


def _name_of(run: Listed) -> Text:
    """Two branches for one bug may have like subjects."""
    names = [short_hashes(name) for name in run.patches]
    has_one = len(names) == 1 and names[0] not in run.heading and not run.recipe_path
    return look.line(f"{names[0]}: {run.heading}" if has_one else run.heading)


def run_in_brief(run: Listed, facts: Facts) -> Text:
    where = _dim(f"  on {_where(run.lanes)}, {local_time(run.created)}")
    return Text.assemble(outcome_of(run, facts), "  ", _name_of(run), where)


def run_row(run: Listed, facts: Facts) -> PaneRow:
    hosts = look.line(_where(run.lanes))
    return PaneRow(run.id, [_name_of(run), outcome_of(run, facts), hosts, _age(run), _dim(run.id)])


def words_of(run: Listed) -> str:
    """What a filter is matched against, for runs that are too many to draw."""
    names = [
        run.id,
        run.heading,
        run.title,
        run.status,
        _RUN_WORDS.get(run.status, ""),
        run.recipe_path or "",
        run.outcomes_in_words,
    ]
    return " ".join([*names, *run.hosts, *run.variants, *run.patches]).lower()


def about_run(run: Listed, facts: Facts) -> Text:
    where = f"  {os.path.relpath(run.recipe_path)}" if run.recipe_path else ""
    lines = [
        Text.assemble(look.text(run.heading, "bold"), _dim(where)),
        _dim(f"{local_time(run.created)}, base {run.base[:10]}, run {run.id}"),
    ]
    return Text("\n").join(lines)


# Patches


def _word_for(proof: Proof) -> str:
    if proof.colour is Colour.GREEN:
        return "proven" if proof.is_proven else "no regression"
    return _PROOF_WORDS[proof.colour]


def _earlier_run(patch: LocalPatch, facts: Facts) -> Listed | None:
    """Of a patch by this name, from this folder's recipes or repository."""
    name = (
        os.path.splitext(os.path.basename(patch.name))[0] if patch.kind is Kind.FILE else patch.name
    )
    recipes = set(map(os.path.realpath, patch.recipes))
    here = os.path.realpath(".") + "/"
    for run in facts.runs if patch.kind is not Kind.WORK else ():
        then = run.patches.get(name, "")
        is_another_version = then not in ("", patch.change) and not then.startswith(STACKED)
        if is_another_version and (run.recipe in recipes or here.startswith(f"{run.root}/")):
            return run
    return None


def _proof_cell(patch: LocalPatch, facts: Facts) -> Text:
    if not patch.is_a_candidate:
        return _dim("  used by a recipe")
    if not patch.change:  # it has landed, or could not be read
        return _dim("  –")
    if patch.change not in facts.proofs:
        return _dim("  …")
    hosts: dict[tuple[Colour, str], list[str]] = {}
    for proof in sorted(facts.proofs.get(patch.change, []), key=lambda p: p.colour is Colour.GREEN):
        hosts.setdefault((proof.colour, _word_for(proof)), []).append(str(proof.lane))
    if hosts:
        return Text("  ").join(
            look.badge(colour, f"{word} on {', '.join(names)}")
            for (colour, word), names in hosts.items()
        )
    if _earlier_run(patch, facts):
        return look.line("  changed since its run", "yellow")
    return _dim("  no proof")


def _size(patch: LocalPatch) -> Text:
    return Text(changed_lines(patch.files)) if patch.files else _dim("–")


def patch_rows(facts: Facts) -> list[PaneRow]:
    return [
        PaneRow(
            (patch.kind, patch.name),
            [
                look.line(patch.label.removeprefix("patches/" if patch.kind is Kind.FILE else "")),
                _size(patch),
                _FITS[patch.fit],
                _proof_cell(patch, facts),
            ],
        )
        for patch in facts.patches or []
    ]


def about_patch(patch: LocalPatch, facts: Facts) -> Text:
    how = "v verifies it."
    if patch.recipes:
        how = f"v runs {listed([os.path.relpath(path) for path in patch.recipes], 3)}."
    lines = [
        Text.assemble(look.text(patch.label, "bold"), _dim(f"  {how}")),
        look.prose(patch.detail),
    ]
    for proof in facts.proofs.get(patch.change, []):
        run = proof.run
        lines.append(
            look.badge(proof.colour, f"{_word_for(proof)} on {proof.lane}")
            + look.line(f"  {local_time(run.created)}, base {run.base[:10]}, run {run.id}")
        )
    return Text("\n").join(lines)
