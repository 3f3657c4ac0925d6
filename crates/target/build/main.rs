//! Writes the indexes and packed tables that `isa/index.rs` reads, so that no run has to scan a large table.

mod encodings;
#[path = "../src/isa/name_hash.rs"]
mod name_hash;
mod trees;

use std::fs;
use std::path::Path;

fn main() {
    write_row_starts("shapes", &read("tables/shapes.txt"));

    let classes = read("tables/classes.txt");
    let names = Vec::from_iter(classes.lines().map(first_column));
    write_row_starts("classes", &classes);
    write_words("class_slots", &hash_table(names.iter().copied().zip(0..).collect()));
    write_words("class_name_lengths", &Vec::from_iter(names.iter().map(|name| name.len() as u32)));

    let table = read("tables/opcodes.txt");
    let start = |row: &str| (row.as_ptr().addr() - table.as_ptr().addr()) as u32;
    let opcodes = Vec::from_iter(table.lines().map(|row| (first_column(row), start(row))));
    encodings::pack(&opcodes.iter().copied().collect());
    write_words("opcode_slots", &hash_table(opcodes));
}

fn read(name: &str) -> String {
    let path = Path::new("src/isa").join(name);
    println!("cargo::rerun-if-changed={}", path.display());
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn write(name: &str, bytes: impl IntoIterator<Item = u8>) {
    let path = Path::new(&std::env::var_os("OUT_DIR").expect("Cargo sets it")).join(name);
    fs::write(&path, Vec::from_iter(bytes))
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
}

fn write_words(name: &str, words: &[u32]) {
    write(name, words.iter().flat_map(|word| word.to_le_bytes()));
}

fn write_row_starts(name: &str, table: &str) {
    let ends = table.match_indices('\n').map(|(newline, _)| newline as u32 + 1);
    write_words(name, &Vec::from_iter(std::iter::once(0).chain(ends)));
}

fn first_column(row: &str) -> &str {
    row.split(' ').next().unwrap_or(row)
}

fn hash_table(entries: Vec<(&str, u32)>) -> Vec<u32> {
    let mut slots = vec![name_hash::EMPTY; (2 * entries.len()).next_power_of_two()];
    for (name, value) in entries {
        let free = name_hash::probes(name, slots.len()).find(|&at| slots[at] == name_hash::EMPTY);
        slots[free.expect("half of the slots stay empty")] = value;
    }
    slots
}
