"""The examples that come with the console."""

from pathlib import Path

from console.base.files import write_whole
from console.errors import ConsoleError

FIRST = "recipes/01-pad-backward.toml"


def write_examples(folder: Path) -> Path:
    """Returns the first recipe. A file that is there already stays as it is."""
    package = Path(__file__).parents[1]
    root = package / "examples"  # in a wheel
    if not (root / FIRST).exists():
        root = package.parent  # in a clone
    try:
        if not folder.exists():  # or `verify` would take the examples for the user's own work
            folder.mkdir(parents=True)
            (folder / ".gitignore").write_text("*\n")
        for source in [*(root / "recipes").rglob("*"), *(root / "patches").rglob("*")]:
            target = folder / source.relative_to(root)
            if source.is_file() and "__pycache__" not in source.parts and not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                write_whole(target, source.read_bytes())
    except OSError as error:
        raise ConsoleError(
            f"Cannot write the examples to {folder}: {error.strerror}. Choose another folder."
        ) from None
    return folder / FIRST
