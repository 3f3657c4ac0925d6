//! Packs `isa/encodings`, whose files `isa/encoding.rs` describes, into what `isa/index.rs` reads.

use std::collections::HashMap;
use std::hash::Hash;

use crate::trees::{Pattern, decision_trees};
use crate::{first_column, read, write, write_row_starts, write_words};

/// Distinct things, numbered as they are first met.
struct Pool<T> {
    numbers: HashMap<T, u16>,
    items: Vec<T>,
}

impl<T: Clone + Eq + Hash> Pool<T> {
    fn new() -> Self {
        Self { numbers: HashMap::new(), items: Vec::new() }
    }

    fn number(&mut self, item: T) -> u16 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            u16::try_from(self.items.len() - 1).expect("a table has outgrown its 16 bits")
        })
    }
}

/// Each heading, with the indented rows under it.
fn sections(table: &str) -> Vec<(&str, Vec<&str>)> {
    let mut sections: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in table.lines() {
        match (line.strip_prefix('\t'), sections.last_mut()) {
            (Some(row), Some((_, rows))) => rows.push(row),
            _ => sections.push((line, Vec::new())),
        }
    }
    sections
}

/// The last has the rest of the row.
fn columns<const N: usize>(row: &str) -> [&str; N] {
    let columns = Vec::from_iter(row.splitn(N, ' '));
    columns.try_into().unwrap_or_else(|_| panic!("expected {N} columns in '{row}'"))
}

fn hex(text: &str) -> u128 {
    u128::from_str_radix(text, 16).unwrap_or_else(|_| panic!("expected hex, found '{text}'"))
}

/// For each row of `name member…`, the places of its members among the rows of `members`.
fn lists_of<'a>(table: &'a str, members: &str) -> HashMap<&'a str, Vec<u16>> {
    let places: HashMap<&str, u16> = members.lines().map(first_column).zip(0..).collect();
    let list = |row: &str| row.split(' ').skip(1).map(|name| places[name]).collect();
    table.lines().map(|row| (first_column(row), list(row))).collect()
}

fn write_rows(name: &str, rows: &[impl AsRef<str>]) {
    let text: String = rows.iter().flat_map(|row| [row.as_ref(), "\n"]).collect();
    write_row_starts(name, &text);
    write(&format!("{name}.txt"), text.bytes());
}

fn write_halves(name: &str, halves: &[u16]) {
    write(name, halves.iter().flat_map(|half| half.to_le_bytes()));
}

/// `opcode_starts` says where each opcode's row of the opcode table starts.
pub fn pack(opcode_starts: &HashMap<&str, u32>) {
    let [dialects, groups, pieces, lists, forms, opcodes] =
        ["dialects", "groups", "pieces", "lists", "forms", "opcodes"]
            .map(|name| read(&format!("encodings/{name}.txt")));
    pack_texts(&pieces, &read("encodings/syntax.txt"));
    let groups = lists_of(&groups, &dialects);
    let mut lists = lists_of(&lists, &pieces);
    lists.insert("-", Vec::new());
    let forms: HashMap<_, _> = sections(&forms).into_iter().collect();

    let mut masks = Pool::new();
    let mut mnemonics = Pool::new();
    let mut encoded = Pool::new();
    let mut layouts = Pool::new();
    let mut packed = Vec::new();
    let mut patterns = Vec::new();
    for (mnemonic, rows) in sections(&opcodes) {
        for [opcode, common, name] in rows.into_iter().map(columns) {
            for row in &forms[name] {
                let [group, words, fixed, more, operands, modifiers] = columns(row);
                let value = hex(common) | hex(more);
                let group = groups[group].iter().map(|dialect| 1 << dialect).sum();
                let is_image = mnemonic.starts_with("image_");
                patterns.push(Pattern { fixed: hex(fixed), value, dialects: group, is_image });
                packed.extend([
                    masks.number(value),
                    masks.number(hex(fixed)),
                    masks.number(group),
                    mnemonics.number(mnemonic),
                    encoded.number(opcode_starts[opcode]),
                    layouts.number([&lists[operands][..], &lists[modifiers]].concat()),
                    hex(words) as u16,
                ]);
            }
        }
    }
    write_halves("forms", &packed);
    write("patterns", masks.items.iter().flat_map(|mask| mask.to_le_bytes()));
    write_rows("mnemonics", &mnemonics.items);
    write_words("encoded_opcodes", &encoded.items);
    write_halves("layout_pieces", &layouts.items.concat());
    let mut starts = vec![0];
    for layout in &layouts.items {
        starts.push(starts[starts.len() - 1] + layout.len() as u32);
    }
    write_words("layouts", &starts);
    write_words("trees", &decision_trees(&patterns, dialects.lines().count()));
}

fn pack_texts(pieces: &str, syntax: &str) {
    let tables = sections(syntax);
    let places = tables.iter().map(|(heading, _)| first_column(heading)).zip(0..).collect();
    let mut syntax = Vec::new();
    for (heading, runs) in &tables {
        let [_, bits] = columns(heading);
        let mut row = format!("text {bits}");
        for [start, text] in runs.iter().copied().map(columns) {
            row += &format!("\t{start}:{}", resolved(text, &places));
        }
        syntax.push(row);
    }
    let mut texts = Pool::new();
    let mut rows = Vec::new();
    for [_, role, bank, fields, kind, text] in pieces.lines().map(columns) {
        let text = texts.number(format!("{kind} 0..1\t0:{}", resolved(text, &places)));
        rows.push(format!("{role} {bank} {fields} {}", syntax.len() + usize::from(text)));
    }
    syntax.extend(texts.items);
    write_rows("syntax", &syntax);
    write_rows("pieces", &rows);
}

/// A text without its quotes, and with a number for each table's name.
fn resolved(quoted: &str, places: &HashMap<&str, usize>) -> String {
    let mut text = String::new();
    for part in quoted[1..quoted.len() - 1].split_inclusive(['{', '}']) {
        let name = part.trim_start_matches(['>', '@']);
        match name.strip_suffix('}') {
            Some(table) if name != part => {
                text += &format!("{}{}}}", &part[..part.len() - name.len()], places[table]);
            }
            _ => text += part,
        }
    }
    text
}
