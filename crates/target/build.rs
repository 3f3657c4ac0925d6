//! Writes the indexes that `isa/index.rs` reads, so that no run has to scan a large table.

#[path = "src/isa/name_hash.rs"]
mod name_hash;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

const LEAF_PATTERNS: usize = 2;
const WIDEST_FIELD: u32 = 10;

/// The bits that are fixed, and their values.
type Pattern = (u128, u128);

fn main() -> io::Result<()> {
    let isa = Path::new("src/isa");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets it"));
    let read = |name: &str| {
        println!("cargo::rerun-if-changed={}", isa.join(name).display());
        fs::read_to_string(isa.join(name))
    };
    let write = |name: &str, words: &[u32]| {
        let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        fs::write(out.join(name), bytes)
    };
    for (folder, name) in [
        ("tables", "classes"),
        ("tables", "shapes"),
        ("encodings", "forms"),
        ("encodings", "layouts"),
        ("encodings", "syntax"),
    ] {
        let table = read(&format!("{folder}/{name}.txt"))?;
        let ends = table.match_indices('\n').map(|(newline, _)| newline as u32 + 1);
        write(name, &Vec::from_iter(std::iter::once(0).chain(ends)))?;
    }
    let syntax = read("encodings/syntax.txt")?;
    write("syntax_marks", &tables_with(&syntax, |text| text.starts_with(['!', '@'])))?;
    write("syntax_registers", &tables_with(&syntax, may_name_a_register))?;
    let classes = read("tables/classes.txt")?;
    let names = Vec::from_iter(classes.lines().map(first_column));
    write("class_slots", &hash_table(names.iter().copied().zip(0..).collect()))?;
    write("class_name_lengths", &Vec::from_iter(names.iter().map(|name| name.len() as u32)))?;
    let opcodes = read("tables/opcodes.txt")?;
    let starts = opcodes.lines().map(|row| (row.as_ptr().addr() - opcodes.as_ptr().addr()) as u32);
    write("opcode_slots", &hash_table(opcodes.lines().map(first_column).zip(starts).collect()))?;
    let dialects = read("encodings/dialects.txt")?.lines().count();
    write("trees", &decision_trees(&read("encodings/forms.txt")?, dialects))
}

fn first_column(row: &str) -> &str {
    row.split(' ').next().unwrap_or(row)
}

/// For each table of syntax, 1 if the text of some run is such.
fn tables_with(syntax: &str, is_such: fn(&str) -> bool) -> Vec<u32> {
    let run_is_such = |run: &str| run.split_once(':').is_some_and(|(_, text)| is_such(text));
    syntax.lines().map(|table| u32::from(table.split('\t').any(run_is_such))).collect()
}

/// False only if `find_register` finds none, whatever the numbers in it.
fn may_name_a_register(text: &str) -> bool {
    let is_numbered =
        |pair: &[u8]| matches!(pair, [b'v' | b's' | b'a' | b'c', b'0'..=b'9' | b'[' | b'{']);
    text.contains("exec") || text.as_bytes().windows(2).any(is_numbered)
}

fn hash_table(entries: Vec<(&str, u32)>) -> Vec<u32> {
    let mut slots = vec![name_hash::EMPTY; (2 * entries.len()).next_power_of_two()];
    for (name, value) in entries {
        let free = name_hash::probes(name, slots.len()).find(|&at| slots[at] == name_hash::EMPTY);
        slots[free.expect("half of the slots stay empty")] = value;
    }
    slots
}

fn decision_trees(forms: &str, dialects: usize) -> Vec<u32> {
    let parse = |row: &str| {
        let columns = Vec::from_iter(row.split(' '));
        let hex = |at: usize| u128::from_str_radix(columns[at], 16).expect("a form has hex there");
        (hex(0), (hex(4), hex(5)))
    };
    let (masks, patterns): (Vec<u128>, Vec<Pattern>) = forms.lines().map(parse).unzip();
    let mut forest =
        Forest { patterns: &patterns, words: vec![0; dialects], known: HashMap::new() };
    for dialect in 0..dialects {
        let is_member = |&form: &u32| masks[form as usize] >> dialect & 1 != 0;
        let mut members = Vec::from_iter((0..masks.len() as u32).filter(is_member));
        members.sort_by_key(|&form| Reverse(patterns[form as usize].0.count_ones()));
        forest.words[dialect] = forest.grow(&members, 0);
    }
    forest.words
}

struct Forest<'a> {
    patterns: &'a [Pattern],
    words: Vec<u32>,
    /// Dialects have most of their branches in common.
    known: HashMap<Vec<u32>, u32>,
}

impl Forest<'_> {
    fn node(&mut self, words: Vec<u32>, shift: u32, width: u32) -> u32 {
        let place = *self.known.entry(words).or_insert_with_key(|words| {
            self.words.extend(words);
            (self.words.len() - words.len()) as u32
        });
        assert!(place < 1 << 21, "the decision trees have outgrown their nodes");
        place << 11 | shift << 4 | width
    }

    fn grow(&mut self, members: &[u32], seen: u128) -> u32 {
        let field =
            (members.len() > LEAF_PATTERNS).then(|| best_field(self.patterns, members, seen));
        let Some((shift, width)) = field.flatten() else {
            return self.node([&[members.len() as u32], members].concat(), 0, 0);
        };
        let (mut groups, mask) = (vec![Vec::new(); 1 << width], (1 << width) - 1);
        for &member in members {
            let (fixed, value) = self.patterns[member as usize];
            if fixed >> shift & mask == mask {
                groups[(value >> shift & mask) as usize].push(member);
            } else {
                groups.iter_mut().for_each(|group| group.push(member));
            }
        }
        let children = groups.iter().map(|group| self.grow(group, seen | mask << shift)).collect();
        self.node(children, shift, width)
    }
}

/// The longest stretch of bits that all fix and not all alike. Failing that, the bit that splits them most evenly.
fn best_field(patterns: &[Pattern], members: &[u32], seen: u128) -> Option<(u32, u32)> {
    let each = || members.iter().map(|&member| patterns[member as usize]);
    let (mut common, mut ones, mut zeros) = (!seen, 0, 0);
    for (fixed, value) in each() {
        (common, ones, zeros) = (common & fixed, ones | value, zeros | fixed & !value);
    }
    let telling = ones & zeros & !seen;
    let starts = (0..u128::BITS).filter(|bit| telling >> bit & 1 != 0);
    let width = |bit: u32| ((common & telling) >> bit).trailing_ones().min(WIDEST_FIELD);
    let evenness = |bit: u32| {
        let count = |wanted| {
            each()
                .filter(|(fixed, value)| fixed >> bit & 1 != 0 && value >> bit & 1 == wanted)
                .count()
        };
        count(0).min(count(1))
    };
    match common & telling {
        0 => starts.max_by_key(|&bit| evenness(bit)).map(|bit| (bit, 1)),
        _ => starts.map(|bit| (bit, width(bit))).max_by_key(|&(_, width)| width),
    }
}
