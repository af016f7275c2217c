"""The dialogs that export a run."""

import os
from pathlib import Path

from console.errors import ConsoleError
from console.report import export
from console.report.formats import PURPOSES, SUFFIXES, Format, format_for
from console.run.store.notes import notes_of, record_notes
from console.run.store.runs import StoredRun
from console.run.store.state import RunState
from console.tui.screens.base import Page
from console.tui.screens.forms import Answers, Choose, Field, Form

_WITH_NOTES = (Format.MARKDOWN, Format.HTML, Format.BUNDLE)


def export_run(page: Page, run: StoredRun, lacks_root_cause: bool) -> None:
    def ask_for_name(form: Format) -> None:
        page.open(lambda: _file_form(page, run, form, lacks_root_cause and form in _WITH_NOTES))

    purposes = {form.value: purpose for form, purpose in PURPOSES.items()}
    page.app.push_screen(Choose("Export as:", purposes, "Next", Format, ask_for_name))


def _file_form(
    page: Page, run: StoredRun, form: Format, asks_for_cause: bool
) -> Form[export.Exported]:
    to_overwrite: set[Path] = set()
    notes = notes_of(run).strip()

    def write(answers: Answers) -> export.Exported:
        path = Path(os.path.expanduser(answers["name"]))
        if not answers["name"]:
            raise ConsoleError("Type a name for the file.")
        if path.suffix and not path.is_dir() and format_for(path) is not form:
            raise ConsoleError(f"The name of a {form} export ends in {SUFFIXES[form]}.")
        if path.is_file() and path not in to_overwrite:
            to_overwrite.add(path)
            raise ConsoleError(f"{path} is there already. Press enter again to overwrite it.")
        if not path.absolute().parent.is_dir():
            raise ConsoleError(f"There is no folder {path.parent}.")
        if answers.get("cause", notes) != notes:
            record_notes(run, answers["cause"])
        return export.to_file(RunState(run), form, path)

    def written(exported: export.Exported) -> None:
        names = ", ".join(str(path.absolute()) for path in exported.files)
        page.notify(f"Wrote {names}. {exported.warning}", timeout=10)

    question = f"Export as {form}."
    fields = [Field("name", "Save as", f"console-{run.id}{SUFFIXES[form]}")]
    if asks_for_cause:
        question += " A reviewer will ask why the bug happened, so add the root cause."
        fields.append(Field("cause", "Root cause", hint="optional: a sentence or two"))
    elif notes and "\n" not in notes and form in _WITH_NOTES and not run.is_bundle:
        fields.append(Field("cause", "Root cause", notes))
    return Form(question, fields, "Export", write, written)
