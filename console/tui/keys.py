"""Every key of the app. A key has one meaning on all screens, so one table holds them all."""

from typing import NamedTuple

from textual.binding import Binding


class Key(NamedTuple):
    label: str  # in the footer
    meaning: str


GROUPS = {
    "Start work": {
        "p": Key("Reproduce", "Reproduce a bug from a pasted report, a test's name or a URL"),
        "v": Key("Verify", "Verify a patch. On a run: try a patch on that run's bug"),
        "s": Key("Start", "Start the marked recipes, or the selected one"),
        "r": Key("Rerun", "Run again what did not pass or has changed. Repeat a bundle"),
        "c": Key("Cancel", "Cancel the run"),
        "x": Key("Explain", "Find which hunks of the patch the tests need"),
    },
    "Hosts, patches and recipes": {
        "H": Key("Add host", "Add a host. On a run: change the settings of its host"),
        "S": Key("Set up", "Set up the host: install what the project's tests need"),
        "a": Key("Add patch", "Add a branch, a file, a pull request or a range of commits"),
        "D": Key("Draft", "Draft a recipe from a pasted report"),
        "d": Key("Demo", "Write the example recipes, and open the first"),
        "e": Key("Edit", "Edit the recipe in $EDITOR, or the host in a form"),
        "#": Key("Runs", "Set how often each test runs"),
        "W": Key("Save", "Write the choices, or the run's tests, to a recipe"),
    },
    "Read results": {
        "o": Key("Last run", "Open the last run of the recipe or patch"),
        "=": Key("Compare", "Compare two marked runs, or a run with the one before"),
        "f": Key("Failure", "Go to the next failure"),
        "]": Key("Next", "Go to the next test"),
        "[": Key("Previous", "Go to the previous test"),
        "z": Key("Unfold", "Fold or unfold everything"),
        "t": Key("Test", "Show only the selected test's log, or all of it"),
        "F": Key("Filter", "Show only the log lines that contain some text"),
        "w": Key("Wrap", "Wrap long log lines"),
        "!": Key("Shell", "Open a shell on the host, in the patched source tree"),
    },
    "Share": {
        "E": Key("Export", "Export the summary, a report, the patch or a bundle"),
        "y": Key("Copy", "Copy what the view shows: log lines, commands or the summary"),
        "Y": Key("Copy", "Copy the summary"),
        "R": Key("Review", "Record your verdict as a reviewer, and copy the comment"),
    },
    "Select and find": {
        "enter": Key("Open", "Open the row. A click selects, and a double click opens"),
        "space": Key("Mark", "Toggle the row: mark, tick or fold it"),
        "m": Key("Mark due", "Mark every recipe that is new, stale or not passing"),
        "/": Key("Search", "Filter the list, or search the text"),
        "n": Key("Next match", "Go to the next match"),
        "N": Key("Previous match", "Go to the previous match"),
        "A": Key("All runs", "Show the runs of all repositories, or only of this one"),
        "J": Key("Down", "Scroll the preview down"),
        "K": Key("Up", "Scroll the preview up"),
        "ctrl+r": Key("Refresh", "Look again: reload Home, or reconnect to a run's hosts"),
        "escape": Key("Back", "Clear the filter or the marks, or go back"),
    },
    "The app": {
        "?": Key("Help", "Show the keys and the glossary"),
        "ctrl+p": Key("Palette", "Open the command palette, which also has the themes"),
        "q": Key("Quit", "Quit"),
    },
}
KEYS = {name: key for group in GROUPS.values() for name, key in group.items()}
MOVING = {
    "1 to 5, tab": "Go to a pane of Home, or to a view of a run",
    "arrows, h j k l": "Move",
    "g G": "Go to the top; go to the bottom, and follow a log",
}
GLOSSARY = {
    "host": "A machine that runs the tests, usually over SSH. `local` is this one",
    "patch": "A change to try: a branch, a file, a pull request or uncommitted work",
    "base": "The commit without the patch. Before is the base, and After is with the patch",
    "recipe": "A TOML file that names tests, patches and hosts. You can work without one",
    "run": "One try of some tests, before and after, with its logs and its verdict",
    "item": "One bug, with the tests that show it",
    "sweep": "Regression tests: many existing tests, run before and after and compared",
    "measure": "A benchmark, run before and after",
    "FIXED": "The tests fail without the patch and pass with it",
    "UNVERIFIED": "The tests could not be compared, so the run is undecided. It says why",
    "BROKEN_BASE": "The test fails without the patch too, so the patch is not to blame",
    "proof": "What the latest runs of exactly this patch show, on each host",
    "Was, Since": "A recipe's earlier result; whether its last run is stale, or still the same",
}


def bind(name: str, action: str, show: bool = True, label: str = "") -> Binding:
    key = KEYS[name]
    display = "⏎" if name == "enter" else None
    return Binding(name, action, label or key.label, show, display, tooltip=key.meaning, id=name)
