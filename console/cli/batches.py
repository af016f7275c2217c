"""Starts and follows a batch from a command, and ends with its table and exit code."""

import sys

from console.base.exit_codes import ExitCode
from console.base.secrets import Secrets
from console.base.text import counted
from console.cli.flags import Outputs
from console.cli.follow import dispatch, end_with, follow
from console.cli.terminal import approve_settings, say
from console.report.batch import render_batch
from console.report.export import write_file
from console.report.formats import Format
from console.run.planning.batch import BatchPlan
from console.run.planning.plan import unapproved_edits
from console.run.store.batches import Batch, BatchState, require_open_files


def start_batch(plan: BatchPlan, outputs: Outputs) -> ExitCode:
    for edit in unapproved_edits(plan.plans):
        approve_settings(edit, outputs.yes)
    runs = plan.save()
    batch = plan.batch
    secrets = {member_plan.manifest.id: member_plan.secrets for member_plan in plan.plans}
    broken = [member for member in batch.members if member.error]
    for member in broken if outputs.detach or not outputs.quiet else ():  # or only the table tells
        say(f"{member.name} cannot run:\n{member.error}", err=True)
    for notice in () if outputs.quiet else batch.notices:
        say(notice, err=True)
    if outputs.detach:
        names = {member.run: member.name for member in batch.members}
        code = dispatch({names[run.id]: run for run in runs}, batch.id, secrets, outputs.quiet)
        return ExitCode.BAD_USAGE if broken else code
    if not outputs.quiet:
        say(f"Batch {batch.id}: {counted(len(runs), 'run')}", err=True)
    return follow_batch(batch, outputs, secrets)


def follow_batch(batch: Batch, outputs: Outputs, secrets: dict[str, Secrets] | None) -> ExitCode:
    """With `secrets` this command has started those runs, and Ctrl-C cancels them."""
    state = BatchState(batch)
    runs = {
        name: run for name, run in state.runs.items() if secrets is None or run.run.id in secrets
    }
    jobs = [job for run in runs.values() for job in run.jobs if not job.contact.is_complete]
    require_open_files(len(state.members), len(jobs), len({job.job.host.name for job in jobs}))
    follow(
        runs,
        batch.id,
        quiet=outputs.quiet,
        verbose=outputs.verbose,
        secrets=secrets or {},
        owns_run=secrets is not None,
    )

    if any(run.stands_for for run in runs.values()):
        state = BatchState(batch)

    def write(form: Format) -> bytes:
        return render_batch(state, form).encode(errors="replace")

    return end_with(
        state.exit_code,
        outputs,
        to_file=lambda form, path: write_file(path, lambda file: file.write(write(form)), batch.id),
        to_stdout=lambda: sys.stdout.buffer.write(write(Format.MARKDOWN)),
    )
