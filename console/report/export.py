"""Writes a run in any format, to a file or a stream. Each format is imported when it is needed."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from console.errors import ConsoleError
from console.report.formats import Format
from console.report.patch_series import series_of, verified_patches
from console.run.store.state import RunState

T = TypeVar("T")


class Exported(NamedTuple):
    files: list[Path]
    warning: str = ""


def render(state: RunState, form: Format) -> str:
    """For the formats that are text."""
    if form is Format.JSON:
        from console.report.json_summary import render_json as renderer
    elif form is Format.JUNIT:
        from console.report.junit import render_junit as renderer
    elif form is Format.HTML:
        from console.report.html import render_html as renderer
    else:
        from console.report.markdown.summary import render_markdown as renderer
    return renderer(state)


def to_stream(state: RunState, form: Format, stream: IO[bytes], patches: Sequence[str] = ()) -> str:
    """Returns a warning, if there is one."""
    if form is Format.BUNDLE:
        from console.run.store.bundle import write_bundle

        return write_bundle(state.run, stream)
    if form is Format.PATCH:
        names = _chosen_patches(state, patches)
        if len(names) > 1:
            raise ConsoleError(
                f"Several patches were verified: {', '.join(names)}. "
                "Choose one with --patch, or give -o FOLDER."
            )
        stream.write(series_of(state, names[0]))
    else:
        stream.write(render(state, form).encode(errors="replace"))
    return ""


def to_file(state: RunState, form: Format, path: Path, patches: Sequence[str] = ()) -> Exported:
    """Several patches go into a folder, one file each."""
    if form is Format.PATCH:
        names = _chosen_patches(state, patches)
        if len(names) > 1 or path.is_dir():
            return _patches_to_folder(state, names, path)
    return Exported([path], warning=_write(state, form, path, patches))


def _chosen_patches(state: RunState, wanted: Sequence[str]) -> list[str]:
    verified = verified_patches(state)
    if verified and set(wanted) <= set(verified):
        return list(wanted) or verified
    which = "no such" if wanted else "no"
    advice = f"Verified: {', '.join(verified)}." if verified else "The summary says why."
    raise ConsoleError(f"Run {state.run.id} verified {which} patch. {advice}")


def _patches_to_folder(state: RunState, names: list[str], folder: Path) -> Exported:
    files = []
    for number, name in enumerate(names, 1):
        file = folder / f"{number}-{re.sub(r'[^A-Za-z0-9._-]+', '-', name)}.patch"
        _write(state, Format.PATCH, file, [name])
        files.append(file)
    return Exported(files)


def _write(state: RunState, form: Format, path: Path, patches: Sequence[str]) -> str:
    return write_file(path, lambda file: to_stream(state, form, file, patches), state.run.id)


def write_file(path: Path, write: Callable[[IO[bytes]], T], run_id: str) -> T:
    # A failed export must not ruin the file that was there. A device or a link is written through.
    is_ordinary = not path.is_symlink() and (path.is_file() or not path.exists())
    draft = path.with_name(f".{path.name}.new") if is_ordinary else path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "wb") as file:
            value = write(file)
        if is_ordinary:
            draft.replace(path)
        return value
    except OSError as error:
        raise ConsoleError(
            f"Cannot write {path}: {error.strerror}. "
            f"The run is stored: `console export {run_id}` tries again."
        ) from None
    finally:
        if is_ordinary and draft.exists():
            draft.unlink()
