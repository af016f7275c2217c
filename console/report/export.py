"""Writes a run in any format, to a file or a stream."""

import re
from pathlib import Path
from typing import IO

from console.errors import ConsoleError
from console.run.state import RunState

SUFFIXES = {"markdown": ".md", "json": ".json", "junit": ".xml", "html": ".html", "patch": ".patch", "bundle": ".zip"}


def render(state: RunState, form: str) -> str:
    if form == "json":
        from console.report.json_summary import render_json as renderer
    elif form == "junit":
        from console.report.junit import render_junit as renderer
    elif form == "html":
        from console.report.html import render_html as renderer
    else:
        from console.report.markdown import render_markdown as renderer
    return renderer(state)


def _chosen_patches(state: RunState, wanted: list[str]) -> list[str]:
    from console.report.series import verified_patches

    verified = verified_patches(state)
    if not verified or set(wanted) - set(verified):
        others = f"Verified: {', '.join(verified)}." if verified else "The summary says why."
        raise ConsoleError(f"Run {state.run.id} verified {'no such' if wanted else 'no'} patch. {others}")
    return wanted or verified


def to_stream(state: RunState, form: str, stream: IO[bytes], patches: list[str]) -> str:
    """Returns a warning, if there is one."""
    if form == "bundle":
        from console.run.bundle import write_bundle

        return write_bundle(state.run, stream)
    if form == "patch":
        from console.report.series import series_of

        names = _chosen_patches(state, patches)
        if len(names) > 1:
            raise ConsoleError(
                f"Several patches were verified: {', '.join(names)}. Choose one with --patch, or give -o FOLDER."
            )
        stream.write(series_of(state, names[0]))
    else:
        stream.write(render(state, form).encode(errors="replace"))
    return ""


def to_file(state: RunState, form: str, path: Path, patches: list[str]) -> tuple[list[Path], str]:
    """Returns the files written. Several patches go into a folder, one file each."""
    if form == "patch" and (len(names := _chosen_patches(state, patches)) > 1 or path.is_dir()):
        files = [
            path / f"{number}-{re.sub(r'[^A-Za-z0-9._-]+', '-', name)}.patch" for number, name in enumerate(names, 1)
        ]
        return [_write(state, form, file, [name])[0] for file, name in zip(files, names, strict=True)], ""
    written, warning = _write(state, form, path, patches)
    return [written], warning


def _write(state: RunState, form: str, path: Path, patches: list[str]) -> tuple[Path, str]:
    # A failed export must not ruin the file that was there. A device or a link is written through.
    is_plain = not path.is_symlink() and (path.is_file() or not path.exists())
    draft = path.with_name(f".{path.name}.new") if is_plain else path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "wb") as file:
            warning = to_stream(state, form, file, patches)
        return (draft.replace(path) if is_plain else path), warning
    except OSError as error:
        raise ConsoleError(
            f"Cannot write {path}: {error.strerror}. The run is stored: `console export {state.run.id}` tries again."
        ) from None
    finally:
        if is_plain and draft.exists():
            draft.unlink()
