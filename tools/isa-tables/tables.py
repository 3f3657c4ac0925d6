"""Turns a learned table from numbers to texts into small tables that share their parts.

The numbers in a text are first written as sums of the index's fields, which makes most texts equal. What is left is
a binary decision diagram. It is cut into tables at the bits where that takes the fewest rows.
crates/target/src/isa/syntax.rs describes the result.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

INVALID = ("!",)
NUMBER = re.compile(r"\{(#?)(\d+),(-?\d+)\}|(?<![0-9])(0x(?:0|[1-9a-f][0-9a-f]*)|0|[1-9][0-9]*)(?![0-9])")
TOKEN = re.compile(r"(?:[\w.]|\{[^}]*\})+\[?|.")
SAMPLES = 200
MOST_ROWS = 520
# A sum that stands for no more values than this is harder to read than they are.
FEW_VALUES = 5
# What a table of its own costs, in rows.
HEADING = 3

# What each bit of the index adds to a number.
Weights = tuple[int, ...]
# The word before a number, and how many earlier numbers follow the same word.
Place = tuple[str, int]
Text = tuple[str, ...]


class Number(NamedTuple):
    place: Place
    is_hex: bool
    value: int
    slope: int


class Run(NamedTuple):
    """Indexes whose texts have the same words, with numbers between them that move in step."""

    start: int
    end: int
    words: list[str]
    numbers: list[Number]

    def values(self, index: int) -> dict[Place, int]:
        return {each.place: each.value + each.slope * (index - self.start) for each in self.numbers}


class Choice:
    """A node of the diagram. Equal ones are one object."""

    def __init__(self, bit: int, clear: "Node", set_: "Node") -> None:
        self.bit = bit
        self.children = (clear, set_)


Node = Choice | Text


@cache
def choice(bit: int, clear: Node, set_: Node) -> Node:
    return clear if clear == set_ else Choice(bit, clear, set_)


def parse_runs(row: str, width: int) -> list[Run]:
    cells = [cell.split(":", 1) for cell in row.split("\t")]
    cells = [cell for cell in cells if int(cell[0]) >> width == 0]
    ends = [int(start) for start, _ in cells[1:]] + [1 << width]
    return [parse_run(int(start), end, text) for (start, text), end in zip(cells, ends, strict=True)]


def parse_run(start: int, end: int, text: str) -> Run:
    if text.startswith("@"):
        return Run(start, end, [text], [])
    words: list[str] = []
    numbers = []
    at = 0
    for found in NUMBER.finditer(text):
        word = text[at : found.start()]
        place = (word, words.count(word))
        mark, value, slope, fixed = found.groups()
        if fixed is None:
            numbers.append(Number(place, mark == "#", int(value), int(slope)))
        else:
            numbers.append(Number(place, fixed.startswith("0x"), int(fixed, 0), 0))
        words.append(word)
        at = found.end()
    return Run(start, end, [*words, text[at:]], numbers)


def usual_weights(runs: list[Run], width: int) -> dict[Place, Weights]:
    """What setting each bit most often adds to the number in each place."""
    starts = [run.start for run in runs]
    steps: dict[Place, list[Counter[int]]] = defaultdict(lambda: [Counter() for _ in range(width)])
    for run in runs[:: len(runs) // SAMPLES | 1]:
        for bit in range(width):
            pair = (run.start & ~(1 << bit), run.start | 1 << bit)
            low, high = (runs[bisect_right(starts, index) - 1].values(index) for index in pair)
            for place in low.keys() & high.keys():
                steps[place][bit][high[place] - low[place]] += 1
    return {
        place: as_a_counter(tuple(max(seen, key=seen.__getitem__, default=0) for seen in bits))
        for place, bits in steps.items()
    }


def as_a_counter(weights: Weights) -> Weights:
    """Keeps the fields, widest first, that are digits of one binary number. The others only choose among texts."""
    kept = [0] * len(weights)
    for low, high, scale in sorted(fields(weights), key=lambda field: field[0] - field[1]):
        if scale > 0 and scale.bit_count() == 1 and set(kept).isdisjoint(weights[low:high]):
            kept[low:high] = weights[low:high]
    return tuple(kept)


def blocks(run: Run) -> Iterator[tuple[int, int]]:
    """The start and the width in bits of each aligned block of a run."""
    start = run.start
    # Any two texts with the same words make a run, so such a run's slopes mean little.
    widest = 64 if run.end - run.start > 2 else 0
    while start < run.end:
        bits = min((run.end - start).bit_length() - 1, widest)
        while start % (1 << bits):
            bits -= 1
        yield start, bits
        start += 1 << bits


@cache
def fields(weights: Weights) -> list[tuple[int, int, int]]:
    """The stretches of bits whose weights double, each as its start, its end and its first weight."""
    found: list[tuple[int, int, int]] = []
    for bit, weight in enumerate(weights):
        if weight and bit and weight == 2 * weights[bit - 1]:
            found[-1] = (found[-1][0], bit + 1, found[-1][2])
        elif weight:
            found.append((bit, bit + 1, weight))
    return found


def spell(weights: Weights, index: int, value: int, is_hex: bool) -> str:
    """A sum of fields that comes to `value` at `index`."""
    terms = []
    for low, high, scale in fields(weights):
        terms.append(f"{low}..{high}" + (f"*{scale}" if scale != 1 else ""))
        value -= scale * (index % (1 << high) >> low)
    if not terms:
        return hex(value) if is_hex else str(value)
    return "{" + "#" * is_hex + " ".join(terms) + (f" {value:+}" if value else "") + "}"


def texts_of_blocks(runs: list[Run], width: int) -> dict[tuple[int, int], str]:
    """A number is spelt by its run's slope or by its place's usual weights, whichever stands for more values."""
    usual = usual_weights(runs, width)
    reach: dict[tuple[Place, str], set[int]] = defaultdict(set)
    spelt = []
    for run in runs:
        moving = (run.start ^ run.end - 1).bit_length() if run.end - run.start > 2 else 0
        for start, bits in blocks(run):
            values = run.values(start)
            ways = []
            for place, is_hex, _, slope in run.numbers:
                own = tuple(slope << bit for bit in range(moving))
                fitting = [each for each in (own, usual.get(place, own)) if each[:bits] == own[:bits]]
                ways.append([(place, spell(each, start, values[place], is_hex)) for each in fitting])
                for way in ways[-1]:
                    reach[way].update(values[place] + slope * step for step in range(min(1 << bits, 256)))
            spelt.append((start, bits, run.words, ways))
    texts = {}
    for start, bits, words, ways in spelt:
        numbers = [max(each, key=lambda way: max(len(reach[way]), FEW_VALUES))[1] for each in ways]
        text = "".join(word + number for word, number in zip(words, [*numbers, ""], strict=True))
        texts[start, bits] = text.replace("{h}", "{#0..16}")
    return texts


@cache
def texts_under(node: Node) -> frozenset[Text]:
    if isinstance(node, Choice):
        return texts_under(node.children[0]) | texts_under(node.children[1])
    return frozenset({node} - {INVALID})


@cache
def trimmed(node: Node, before: int, after: int) -> Node:
    if isinstance(node, Choice):
        return choice(node.bit, *(trimmed(child, before, after) for child in node.children))
    return node if node == INVALID else node[before : len(node) - after]


def common_start(texts: list[Text]) -> Text:
    first, last = min(texts), max(texts)
    length = next((at for at, token in enumerate(first) if token != last[at]), len(first))
    return first[:length]


@cache
def factored(node: Choice) -> tuple[Text, Choice, Text]:
    """What all its texts start with, the node without either, and what they all end with."""
    texts = list(texts_under(node))
    before = common_start(texts)
    after = common_start([text[len(before) :][::-1] for text in texts])[::-1]
    core = trimmed(node, len(before), len(after))
    assert isinstance(core, Choice)
    return before, core, after


class Cut(NamedTuple):
    """A node as a table over some of its bits. `cost` counts its rows and those of the tables under it."""

    cost: int
    low: int
    high: int
    rows: list[tuple[int, Node]]


@cache
def best_cut(node: Choice) -> Cut:
    cuts = []
    rows: list[tuple[int, Node]] = [(0, node)]
    for low in range(node.bit, -1, -1):
        finer = split_rows(rows, low, 1 << node.bit - low)
        if finer is None:
            break
        rows = finer
        inner = {factored(each)[1] for _, each in rows if isinstance(each, Choice)}
        cuts.append(Cut(len(rows) + sum(HEADING + best_cut(each).cost for each in inner), low, node.bit + 1, rows))
    return min(cuts, key=lambda cut: cut.cost)


def split_rows(rows: list[tuple[int, Node]], bit: int, size: int) -> list[tuple[int, Node]] | None:
    """The rows of a table of `size` values, once it looks at the next lower bit too. None if they are too many."""
    finer: list[tuple[int, Node]] = []
    for (start, node), end in zip(rows, [start for start, _ in rows[1:]] + [size], strict=True):
        parts: list[Node] = [node]
        if isinstance(node, Choice) and node.bit == bit:
            if len(finer) + 2 * (end - start) > MOST_ROWS:
                return None
            parts = list(node.children) * (end - start)
        for at, part in enumerate(parts):
            if not finer or finer[-1][1] != part:
                finer.append((2 * start + at, part))
    return finer


class Syntax:
    """The learned tables, and the rows of `syntax.txt` for those that were asked for."""

    def __init__(self, learned: list[str]) -> None:
        self.learned = learned
        self.diagrams: dict[tuple[int, int], Node] = {}
        self.names: dict[Node, str] = {}
        self.namesakes: Counter[str] = Counter()
        self.rows: dict[str, list[str]] = {}

    def diagram(self, table: int, width: int) -> Node:
        if (table, width) not in self.diagrams:
            texts = texts_of_blocks(parse_runs(self.learned[table], width), width)
            self.diagrams[table, width] = self.grow(texts, 0, width, is_literal=width >= 32)
        return self.diagrams[table, width]

    def grow(self, texts: dict[tuple[int, int], str], start: int, bits: int, is_literal: bool) -> Node:
        text = texts.get((start, bits))
        if text is None:
            halves = (self.grow(texts, half, bits - 1, is_literal) for half in (start, start + (1 << bits - 1)))
            return choice(bits - 1, *halves)
        if text.startswith("@"):
            words = text.count("@")
            literal = self.diagram(int(text[words:]), 32 * words)
            before, core, after = factored(literal) if isinstance(literal, Choice) else ((), literal, ())
            return (*before, "{" + "@" * words + self.name(core, "literal") + "}", *after)
        tokens = tuple(TOKEN.findall(text))
        # No literal's value makes an instruction invalid, so there the mark is text like any other.
        return ("", *tokens) if is_literal and tokens == INVALID else tokens

    def text(self, node: Node, stem: str) -> str:
        """A node in quotes. Any new table that it needs is named after `stem`."""
        if isinstance(node, Choice):
            before, core, after = factored(node)
            node = (*before, "{>" + self.name(core, stem) + "}", *after)
        return '"' + "".join(node) + '"'

    def name(self, node: Node, stem: str) -> str:
        if node not in self.names:
            self.namesakes[stem] += 1
            name = self.names[node] = f"{stem}.{self.namesakes[stem]}"
            cut = best_cut(node) if isinstance(node, Choice) else Cut(1, 0, 1, [(0, node)])
            rows = self.rows[name] = [f"{name} {cut.low}..{cut.high}"]
            rows += [f"\t{start} {self.text(each, stem)}" for start, each in cut.rows]
        return self.names[node]

    def lines(self) -> list[str]:
        return [row for rows in self.rows.values() for row in rows]
