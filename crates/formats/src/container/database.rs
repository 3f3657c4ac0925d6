//! Kernel caches in SQLite. Each row of MIOpen's and tinygrad's is a member, and so is each table of any other kind.

use model::{Allowance, Error, Result};
use rustc_hash::FxHashMap;

use super::{Contents, Member, Visit, tag};
use crate::sqlite::{Database, bytes};
use crate::{FileKind, kind, signatures};

pub fn is_write_ahead_log(bytes: &[u8]) -> bool {
    matches!(bytes, [0x37, 0x7f, 0x06, 0x82 | 0x83, ..])
}

pub fn database_members(
    file: &[u8],
    log: &[u8],
    allowance: &Allowance,
    visit: Visit<'_, '_>,
) -> Result<()> {
    let database = Database::open(file, log, allowance)?;
    for table in database.tables()? {
        let columns = database.columns(&table)?;
        if table == "kern_db" {
            miopen(&database, &table, visit)?;
        } else if table.starts_with("compile_") && columns == ["key", "val"] {
            tinygrad(&database, &table, visit)?;
        } else {
            visit(Member::new(&table, other(&database, &table, &columns)?))?;
        }
    }
    Ok(())
}

/// A row is a source file, compiled with some flags. Its blob is packed with bzip2, unless that made it no smaller.
fn miopen(database: &Database<'_>, table: &str, visit: Visit<'_, '_>) -> Result<()> {
    database.scan(table, &["kernel_name", "kernel_args", "kernel_blob"], &mut |row| {
        let object = String::from_utf8_lossy(bytes(row, 0));
        let source = object.strip_suffix(".o").unwrap_or(&object);
        let name = format!("{source}-{}.hsaco", tag(bytes(row, 1)));
        visit(Member::new(name, Contents::Bytes(bytes(row, 2).to_vec().into())))
    })
}

/// A table is for one compiler and processor. A row has a kernel's source, and what it compiled to in a pickle.
fn tinygrad(database: &Database<'_>, table: &str, visit: Visit<'_, '_>) -> Result<()> {
    let mut kernels = Vec::new();
    database.scan(table, &["val"], &mut |row| {
        kernels.push(first_kernel(unpickled(bytes(row, 0))));
        Ok(())
    })?;
    let mut counts = FxHashMap::default();
    for kernel in kernels.iter().flatten() {
        *counts.entry(kernel).or_insert(0) += 1;
    }
    // The table's name ends in the cache's version.
    let folder = table.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('_');
    let mut kernels = kernels.iter();
    database.scan(table, &["key", "val"], &mut |row| {
        let name = match kernels.next().and_then(Option::as_ref) {
            Some(kernel) if counts[kernel] == 1 => format!("{folder}/{kernel}.hsaco"),
            Some(kernel) => format!("{folder}/{kernel}-{}.hsaco", tag(bytes(row, 0))),
            None => format!("{folder}/{}", tag(bytes(row, 0))),
        };
        visit(Member::new(name, Contents::Bytes(unpickled(bytes(row, 1)).to_vec().into())))
    })
}

fn first_kernel(code: &[u8]) -> Option<String> {
    if !kind::is_code_object(code) {
        return None;
    }
    let target = crate::target_id(code, "", &Default::default()).ok()?;
    let kernels = signatures(code, FileKind::CodeObject, Some(&target)).ok()?;
    kernels.into_iter().map(|kernel| kernel.symbol).min()
}

/// The `bytes` that are all of a pickle. Any other value is given as it is.
fn unpickled(pickle: &[u8]) -> &[u8] {
    const FRAME: u8 = 0x95;
    let contents = || {
        let [0x80, 3..=5, body @ ..] = pickle else { return None };
        let body = if body.first() == Some(&FRAME) { body.get(9..)? } else { body };
        let (size, rest) = match *body {
            [b'C', size, ref rest @ ..] => (size.into(), rest),
            [b'B', a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
            _ => return None,
        };
        let (contents, end) = rest.split_at_checked(size as usize)?;
        // What is left may only note the value, and stop.
        matches!(end, b"." | b"\x94." | b"q\0.").then_some(contents)
    };
    contents().unwrap_or(pickle)
}

fn other(database: &Database<'_>, table: &str, columns: &[String]) -> Result<Contents<'static>> {
    let mut may_hold_code = false;
    database.scan(table, columns, &mut |row| {
        may_hold_code |= (0..columns.len()).any(|column| kind::shows_code(bytes(row, column)));
        Ok(())
    })?;
    let why = "it is a table that may hold kernels, and is not MIOpen's or tinygrad's; post their code objects";
    Ok(if may_hold_code {
        Contents::Unreadable(Error::unsupported(why))
    } else {
        Contents::Nothing
    })
}
