"""An example of a kind of question: a command that must fail with the patch."""

from __future__ import annotations

from dataclasses import dataclass

from ..judge.answer import Answer, Json, Layout, Row
from ..judge.tally import Tally
from ..judge.trial_evidence import TrialEvidence
from ..model import values
from ..model.values import Key
from ..model.vocabulary import Colour, Side
from .kind import COMMON_KEYS, QuestionKind, RecipeTable


@dataclass(frozen=True, eq=False)
class RefusalAnswer(Answer):
    layout = Layout.TESTS

    before: Tally | None = None
    after: Tally | None = None

    @property
    def colour(self) -> Colour:
        if self.reason:
            return Colour.UNDECIDED
        if self.requests:
            return Colour.PENDING
        return Colour.GREEN if self.after and self.after.failed else Colour.RED

    @property
    def headline(self) -> str:
        return "refused" if self.colour is Colour.GREEN else "not refused"

    @property
    def sentence(self) -> str:
        return f"With the patch, the command is {self.headline}."

    def remarks(self) -> list[str]:
        return [f"It must be refused because {self.question.settings['because']}."]

    def rows(self) -> list[Row]:
        command = self.question.command
        return [Row(command, self.before, self.after, verdict=self.headline, colour=self.colour)]

    def to_json(self) -> Json:
        return {"verdict": self.headline}


class Refusal(QuestionKind[RefusalAnswer]):
    name = "refusal"
    plural = "refusals"
    about = "A command that must fail with the patch."
    keys = {
        "command": Key(values.WORD, "Bash."),
        "because": Key(values.WORD, "Why it must fail."),
        **COMMON_KEYS,
    }

    def read(self, table: RecipeTable) -> str:
        if not {"command", "because"} <= table.written.keys():
            table.complain("give command and because.")
        return str(table.values.get("command", ""))

    def judge(self, evidence: TrialEvidence) -> RefusalAnswer:
        evidence.require_sides([Side.BASE, Side.PATCHED])
        command = evidence.question.command
        obstacle = evidence.final_obstacle()
        return RefusalAnswer(
            question=evidence.question,
            patch=evidence.trial.patch,
            host=evidence.job.host.name,
            requests=evidence.requests,
            reason=obstacle.reason if obstacle else None,
            before=evidence.tally(Side.BASE, command),
            after=evidence.tally(Side.PATCHED, command) if evidence.patch else None,
        )

    def summarise(self, answers: list[RefusalAnswer]) -> str:
        return "Refusals: " + ", ".join(answer.headline for answer in answers)
