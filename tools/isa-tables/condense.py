#!/usr/bin/env python3
"""condense.py LEARNED FOLDER: writes what encodings.cpp learned without its repeats, and gives its parts names.

crates/target/src/isa/encoding.rs describes the files that this writes.
A thing is named after its first user, so that a change to it does not rename it.
"""

import re
import sys
from collections import Counter
from collections.abc import Hashable
from itertools import groupby
from pathlib import Path

from tables import Syntax

ROLES = {"d": "result", "u": "source", "b": "both", "m": "modifier"}
REGISTER = re.compile(r"(?:^|\t)\d+:(?:[ |[-]|sext\(|neg\(|abs\()*(?:exec(?:_lo)?\b|(?:[vsa]|acc)[\d[{])")
CHECK = re.compile(r"(?:^|\t)\d+:[!@]")
FILES = {"v": "vgpr", "s": "sgpr", "a": "agpr"}


class Named:
    """Things that are written once each, as a name and some text."""

    def __init__(self) -> None:
        self.names: dict[Hashable, str] = {}
        self.namesakes: Counter[str] = Counter()
        self.lines: list[str] = []

    def name(self, stem: str, text: str) -> str:
        if text not in self.names:
            self.namesakes[stem] += 1
            count = self.namesakes[stem]
            self.names[text] = stem if count == 1 else f"{stem}.{count}"
            self.lines.append(self.names[text] + text)
        return self.names[text]


class Condenser:
    def __init__(self, learned: Path) -> None:
        self.dialects, self.forms, self.layouts, tables = (
            (learned / f"{name}.txt").read_text().splitlines() for name in ("dialects", "forms", "layouts", "syntax")
        )
        self.syntax = Syntax(tables)
        self.groups, self.variants, self.lists, self.pieces = Named(), Named(), Named(), Named()
        self.cells: dict[str, str] = {}

    def group(self, mask: int) -> str:
        rows = [row.split() for at, row in enumerate(self.dialects) if mask >> at & 1]
        real = [next((each for each in row if "generic" not in each), row[0]) for row in rows]
        names = [each.split("/")[0] for each in real]
        names = sorted({name for name in names if "generic" not in name} or names, key=lambda name: (len(name), name))
        stem = names[0] if len(names) == 1 else f"{names[0]}-{names[-1].removeprefix('gfx')}"
        if len({each[-3:] for each in real}) == 1 and "gfx1" in stem:
            stem += real[0][-3:]
        return self.groups.name(stem, "".join(f" {row[0]}" for row in rows))

    def piece(self, cell: str) -> str:
        if cell not in self.cells:
            use, table, listed = cell.split(":")
            fields = [[int(each) for each in field.split("+")] for field in listed.split(",") if field != "-"]
            row = self.syntax.learned[int(table)]
            word = re.search(r"(?:[a-z][a-z_]+|a16|d16|r128)\w*|[vsa]", row)
            stem = FILES.get(word[0], word[0]) if word else "number"
            if fields:
                stem += f"@{fields[0][0]}"
            kind = "registers" if REGISTER.search(row) else "checked" if CHECK.search(row) else "text"
            bits = ",".join(f"{low}..{low + width}" for low, width in fields) or "-"
            text = self.syntax.text(self.syntax.diagram(int(table), sum(width for _, width in fields)), stem)
            self.cells[cell] = self.pieces.name(stem, f" {ROLES[use[0]]} {use[1]} {bits} {kind} {text}")
        return self.cells[cell]

    def layout(self, row: int, mnemonic: str) -> str:
        """The list of its pieces up to the last operand, and that of the rest. The two vary apart."""
        cells = self.layouts[row].split()
        end = max((at + 1 for at, cell in enumerate(cells) if cell[0] != "m"), default=0)
        names = []
        for part in (cells[:end], cells[end:]):
            names.append(self.lists.name(mnemonic, "".join(f" {self.piece(cell)}" for cell in part)) if part else "-")
        return " ".join(names)

    def opcodes(self) -> list[str]:
        lines = []
        for mnemonic, of_mnemonic in groupby((row.split() for row in self.forms), key=lambda form: form[1]):
            lines.append(mnemonic)
            for opcode, of_opcode in groupby(of_mnemonic, key=lambda form: form[2]):
                forms = list(of_opcode)
                common = -1
                for form in forms:
                    common &= int(form[5], 16)
                text = ""
                for mask, _, _, words, fixed, value, layout in forms:
                    group = self.group(int(mask, 16))
                    more = int(value, 16) ^ common
                    text += f"\n\t{group} {words} {fixed} {more:x} {self.layout(int(layout), mnemonic)}"
                lines.append(f"\t{opcode} {common:x} {self.variants.name(mnemonic, text)}")
        return lines


def main() -> None:
    learned, folder = map(Path, sys.argv[1:])
    condenser = Condenser(learned)
    files = {
        "opcodes": condenser.opcodes(),
        "dialects": condenser.dialects,
        "groups": condenser.groups.lines,
        "forms": condenser.variants.lines,
        "lists": condenser.lists.lines,
        "pieces": condenser.pieces.lines,
        "syntax": condenser.syntax.lines(),
    }
    for name, lines in files.items():
        (folder / f"{name}.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
