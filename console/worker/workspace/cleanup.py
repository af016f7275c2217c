"""What a job owes its host at the end: a checkout as it was lent, and `teardown`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from ...base.secrets import masks_in
from ...model.vocabulary import Reason
from ..errors import SetupFailed, UnusableTree
from ..job.commands import PlacedTree
from ..job.context import JobContext
from ..job.processes import kill_all, marked
from .build import Builder
from .checkout import Checkout
from .host_python import HostPython
from .loan import Loan

TEARDOWN_SECONDS = 3600


class Cleanup:
    """No cancel cuts it short."""

    def __init__(self, context: JobContext, builder: Builder, host_python: HostPython) -> None:
        self._context = context
        self._host = context.job.host
        self._journal = context.journal
        self._builder = builder
        self._host_python = host_python

    def restore_after_dead_job(self, checkout: Checkout) -> None:
        loan = checkout.loan
        kill_all(lambda: marked(loan.process_mark))
        sides = [commit for commit in loan.visited if commit != loan.head]
        self._builder.last_attempt = sides[-1] if sides else checkout.commit
        self.hand_back(checkout, is_built=lambda commit: False)
        self._journal.notice(
            f"An earlier run had left {checkout.root} borrowed; it was restored first."
        )

    def hand_back(self, checkout: Checkout, is_built: Callable[[str], bool]) -> None:
        with contextlib.suppress(OSError):  # a full work folder must not keep it from its owner
            self._journal.phase("hand the checkout back")
        self._context.stop.is_ignored = True
        try:
            checkout.undo_test_writes()
        except SetupFailed as error:
            self._journal.notice(error.detail)
        checkout.end_guard()
        loan = self._with_secrets(checkout.loan)
        own = PlacedTree(checkout.root, commit=loan.head, base=loan.head)
        needs_build = bool(loan.build) and not is_built(loan.head)
        if needs_build:
            self._builder.wait_for_a_new_second()
        checkout.return_to_own_commit()
        if needs_build:
            try:
                self._builder.build(own, "the checkout's own commit", loan.build, loan.env)
            except UnusableTree as failure:
                if failure.reason is Reason.BUILD_FAILED:
                    self._journal.notice(
                        f"{checkout.root} is back on its commit, but must be built again. "
                        f"{failure.detail}"
                    )
        checkout.return_to_own_branch()
        self.tear_down(loan.teardown, own, loan.env)
        self._host_python.restore()
        checkout.end_loan()
        self._context.stop.is_ignored = False

    def _with_secrets(self, loan: Loan) -> Loan:
        """Another recipe's secrets may be unknown here, and a mask must never be run."""
        unmask = self._journal.secrets.unmask
        commands = {"build": unmask(loan.build), "teardown": unmask(loan.teardown)}
        for name, command in commands.items():
            if masks_in(command):
                self._journal.notice(
                    f"The checkout's `{name}` needs a secret that this run lacks. Run it by hand."
                )
                commands[name] = ""
        env = {name: value for name, value in unmask(loan.env).items() if not masks_in(value)}
        return loan._replace(build=commands["build"], teardown=commands["teardown"], env=env)

    def tear_down(self, command: str, tree: PlacedTree, env: dict[str, str]) -> None:
        if not command:
            return
        commands = self._context.commands
        self._context.stop.is_ignored = True
        self._journal.phase("teardown")
        with contextlib.ExitStack() as stack:
            if self._host.environment.build:  # it may uninstall what that has installed
                stack.enter_context(self._host_python.watching_a_build())
            done = commands.run(
                command,
                label="teardown",
                cwd=tree.root,
                env=commands.environment(tree, env),
                seconds=TEARDOWN_SECONDS,
            )
        if not done.ok:
            self._journal.notice(f"`teardown` {done.summary(lines=3)}")
