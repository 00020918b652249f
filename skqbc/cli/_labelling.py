"""Labelling in the terminal: one row on the screen, one key for each answer."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from skqbc.cli._keyboard import keyboard, read_line, require_terminal
from skqbc.cli._options import Source
from skqbc.cli._project import Project
from skqbc.cli._terminal import counted, notify, one_line
from skqbc.cli._values import label_key, tidy

_NAME, _SKIP, _UNDO, _QUIT = "n", "s", "u", "q"
_COMMANDS = {_NAME: "name a class", _SKIP: "skip", _UNDO: "undo", _QUIT: "quit"}
_CLASS_KEYS = [key for key in "1234567890abcdefghijklmnopqrstuvwxyz" if key not in _COMMANDS]
_CELLS_SHOWN, _CHARACTERS_SHOWN = 15, 2000


def label_rows(
    source: Source, *, limit: int | None, audit: bool, release: bool, rows: list[int]
) -> None:
    require_terminal()
    if rows and audit:
        raise ValueError("An audit draws its own rows. Leave out --row or --audit.")
    project = Project(source, save=True)
    if rows and max(rows) >= len(project.cells):
        raise ValueError(f"There is no position {max(rows)}; the last is {len(project.cells) - 1}.")
    if release:
        project.release()
    notify(project.progress())
    if not project.classes:
        notify("No class has a key yet. Press n to name one, or quit and pass --classes A,B.")
    questions = _Questions(project, audit=audit, rows=list(dict.fromkeys(rows)))
    try:
        with keyboard() as keys:
            questions.ask(keys, len(set(rows)) or limit)
    finally:
        questions.hand_back()
        notify(f"{project.progress()} Saved in {project.path}.")


def assign_keys(classes: list[str]) -> dict[str, str]:
    """Give each class a key: its own name if that is one character, or else the next free one."""
    keys = {name.lower(): name for name in classes if name.lower() in _CLASS_KEYS}
    free = (key for key in _CLASS_KEYS if key not in keys)
    others = [name for name in classes if name not in keys.values()]
    return keys | dict(zip(free, others, strict=False))


class _Questions:
    """One sitting. Undo reaches back to its start, and so never into an imported sheet."""

    def __init__(self, project: Project, *, audit: bool, rows: list[int]) -> None:
        self.project, self.campaign, self.audit = project, project.campaign, audit
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self.waiting = rows[::-1]
        self.drawn: set[int] = set()
        self.answered: list[int] = []
        self.earlier = self.campaign.labels().set_index("position")["label"].filter(rows).to_dict()
        self.earlier |= dict.fromkeys(set(rows) & set(self.campaign.skipped.tolist()))
        # Repeating an earlier answer leaves the campaign nothing to undo.
        self.unchanged: set[int] = set()

    def ask(self, keys: Iterator[str], limit: int | None) -> None:
        while len(self.answered) != limit:
            if not self.waiting:
                self._draw()
            if not self.waiting:
                notify("No row is left to ask. To take back pending or skipped ones: --release.")
                return
            self._show(self.waiting[-1])
            # Choosing the next row while this one is read hides the wait, at one label's delay.
            if len(self.waiting) == 1 and len(self.answered) + 1 != limit and not self.audit:
                self._draw()
            if not self._respond(keys):
                return

    def hand_back(self) -> None:
        """Release the unanswered rows of this sitting, but not those out on sheets."""
        unanswered = [row for row in self.campaign.pending.tolist() if row in self.drawn]
        if unanswered:
            self.campaign.release(unanswered)

    def _draw(self) -> None:
        positions = self.campaign.ask(1, audit=self.audit).tolist()
        self.drawn.update(positions)
        self.waiting[:0] = positions

    def _respond(self, keys: Iterator[str]) -> bool:
        """Act on the first key that means something; return whether to go on."""
        classes = assign_keys(self.project.classes)
        for key in map(str.lower, keys):
            if key == _QUIT:
                break
            if key in classes:
                self._answer(classes[key])
            elif key == _NAME:
                self._name_class(keys)
            elif key == _SKIP:
                self._answer(None)
            elif key == _UNDO:
                self._undo()
            else:
                continue
            return True
        return False

    def _answer(self, label: str | None) -> None:
        position = self.waiting[-1]
        if position in self.earlier and label in (None, self.earlier[position]):
            self.unchanged.add(position)
        elif label is None:
            self.campaign.skip(position)
        else:
            self.campaign.tell(position, label)
        self.answered.append(self.waiting.pop())
        self._say("Skipped." if label is None else f"Saved: {label}")

    def _name_class(self, keys: Iterator[str]) -> None:
        self.console.print("Class (Enter alone goes back): ", end="")
        name = tidy(read_line(keys))
        if name:
            name = next((c for c in self.project.classes if label_key(c) == label_key(name)), name)
            self._answer(name)
            self.project.remember_classes([name])

    def _undo(self) -> None:
        if not self.answered:
            self._say("Nothing to undo. To change an older label: --row.")
            return
        position = self.answered.pop()
        if position in self.unchanged:
            self.unchanged.remove(position)
        else:
            self.campaign.undo()
        self.waiting.append(position)
        self._say("Undone.")

    def _say(self, message: str) -> None:
        self.console.print(Text(one_line(message), "green"), end="\n\n")

    def _show(self, position: int) -> None:
        kind = "Audit row" if self.audit else "Row"
        title = f"{kind} at position {position} ({len(self.answered):,} answered in this sitting)"
        if position in self.earlier:
            title += f", now {one_line(self.earlier[position] or 'skipped', 30)}"
        self.console.rule(Text(title), align="left", style="dim")
        self.console.print(self._cells(position))
        legend = Text("\n")
        for choices in (assign_keys(self.project.classes), _COMMANDS):
            for key, meaning in choices.items():
                # No-break spaces keep a key on the same line as its meaning.
                text = f" {one_line(meaning, 30)}".replace(" ", "\u00a0")
                legend += Text.assemble((f"[{key}]", "bold cyan"), text, "   ")
            legend += Text("\n" if choices and choices is not _COMMANDS else "")
        self.console.print(legend)

    def _cells(self, position: int) -> Table | Text:
        row = self.project.cells.iloc[position].drop(self.project.label, errors="ignore")
        cells = [
            (Text(one_line(name, 24), "dim"), Text(one_line(cell, _CHARACTERS_SHOWN)))
            for name, cell in row.items()
        ]
        if len(cells) > _CELLS_SHOWN:  # One line each would scroll off the screen.
            shown = Text("  ").join(Text(" ").join(pair) for pair in cells[: 8 * _CELLS_SHOWN])
            hidden = len(cells) - 8 * _CELLS_SHOWN
            return shown + Text(f"  and {counted(hidden, 'more column')}" if hidden > 0 else "")
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for pair in cells:
            table.add_row(*pair)
        return table
