"""`verify --watch`: a new run for each save. Between runs nothing of it is on any host."""

import time
from collections.abc import Callable

from console import home
from console.base.exit_codes import ExitCode
from console.cli.flags import Outputs
from console.cli.follow import TICK_SECONDS, finish, follow, save
from console.cli.terminal import noting_interrupts, say
from console.errors import ConsoleError
from console.model.vocabulary import Colour
from console.report import headline
from console.run.planning.plan import Plan
from console.run.store.state import RunState
from console.trees.sources import current_repository
from console.trees.work_watch import WorkWatch


def verify_on_each_save(make_plan: Callable[[], Plan], outputs: Outputs) -> ExitCode:
    """Ends at Ctrl-C, with the exit code of the work as it then stands."""
    if outputs.detach:
        raise ConsoleError("Give --watch or --detach, not both.")
    git = current_repository()
    for file in outputs.files.values():
        if git.attempt("ls-files", "--", f":(literal){file.absolute()}"):
            raise ConsoleError(
                f"git tracks {file}, so each run would start another. Use another file."
            )
    while True:
        home.let_go()  # or each run would keep a file open
        work = WorkWatch(current_repository())
        try:
            plan = make_plan()
            run = save(plan, outputs)
        except (ConsoleError, OSError) as error:  # the next save may mend it
            say(f"Error: {error}", err=True)
            code = ExitCode.BAD_USAGE
        else:
            state = RunState(run)
            was_interrupted = follow(
                {"": state},
                run.id,
                quiet=outputs.quiet,
                verbose=outputs.verbose,
                secrets={run.id: plan.secrets},
                is_outdated=work.has_changed,
            )
            if state.colour is Colour.CANCELLED and work.has_changed() and not was_interrupted:
                say(f"The work has changed, so run {run.id} was dropped.", err=True)
                continue
            code = finish(state, outputs)
            if was_interrupted:
                return code
            say(headline.in_one_line(state), err=True)  # the summary's top is far up
        with noting_interrupts() as interrupts:
            say("Waiting for a file to be saved. Ctrl-C ends.", err=True)
            while not (interrupts or work.has_changed()):
                time.sleep(TICK_SECONDS)
        if interrupts:
            return code
