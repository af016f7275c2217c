"""For `plan`: the steps beyond its first runs that a trial's patch gives cause for."""

from typing import NamedTuple

from console.base.text import counted, listed
from console.model.job import Job, Patch, Trial
from console.model.vocabulary import Side
from console.questions.table import kind_of
from console.run.planning.plan import confirms, is_measured, swaps_builds


class ExtraStep(NamedTuple):
    name: str
    runs: int  # further ones, if its results are steady
    about: str

    @property
    def text(self) -> str:
        return f"{self.about}: {counted(self.runs, 'more run')}" if self.runs else self.about


def extra_steps(job: Job, trial: Trial) -> list[ExtraStep]:
    question, patch = job.question(trial.question), job.patch(trial.patch)
    if patch and is_measured(job, trial):
        return _of_measure(job, trial, patch)
    if patch is None or not trial.sides or not kind_of(question).runs_tests:
        return []
    found = []
    if confirms(job, trial):
        runs = int(question.runs == 1)  # otherwise one of its own is held back
        found.append(ExtraStep("confirm", runs, "one run without the patch comes last"))
    if Side.ORIGINAL in trial.sides and patch.edited_tests != []:
        tests = listed(patch.edited_tests, 3) if patch.edited_tests else "all its tests"
        found.append(ExtraStep("old_forms", question.runs, f"the original version of {tests}"))
    if patch.compiled_sources and not job.host.environment.build:
        sources = patch.compiled_sources
        runs = 1 if len(sources) == 1 else 1 + len(sources)
        found.append(ExtraStep("uncompilable", runs, f"with {listed(sources, 3)} uncompilable"))
    if patch.has_lines_to_reach and job.host.reach:
        found.append(ExtraStep("reach", 1, "traced, while a changed line has not run"))
    if patch.data_files and Side.CONTROL not in trial.sides and len(patch.code_files) > 1:
        about = f"if only tests open {listed(patch.data_files, 3)}, a control and an original side"
        found.append(ExtraStep("yardstick", 2 * question.runs, about))
    return found


def _of_measure(job: Job, trial: Trial, patch: Patch) -> list[ExtraStep]:
    found = [ExtraStep("warm_up", 2, "alternating A B B A, after a warm-up of each side")]
    if not swaps_builds(job.host):
        about = "in blocks A B A, since the build cannot be swapped, each after a warm-up"
        found = [ExtraStep("blocks", 3, about)]
    shared = [file.path for file in trial.benchmark]
    if shared:
        found.append(ExtraStep("benchmark", 0, f"the base takes the patch's {listed(shared, 3)}"))
    sources = [path for path in patch.compiled_sources if path not in shared]
    if sources and not job.host.environment.build:
        found.append(ExtraStep("uncompilable", 1, f"with {listed(sources, 3)} uncompilable"))
    return found
