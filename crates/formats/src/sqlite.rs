//! Scans the tables of an SQLite database that we cannot trust.
//!
//! SQLite gets a private copy, so it locks and writes nothing in a build. Only stored columns of real tables are
//! selected, so no view, trigger or expression of the file's is run.

use std::fs::File;
use std::io::{self, Read};

use model::{Allowance, Error, Result};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};
use tempfile::TempDir;

pub const MAGIC: &[u8] = b"SQLite format 3\0";

pub struct Database<'a> {
    connection: Connection,
    /// A damaged file's pages can lead to the same rows any number of times.
    allowance: &'a Allowance,
    _copy: TempDir,
}

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::bad_input(format!("cannot read the SQLite database: {:.300}", cause.to_string()))
}

/// Any value that is no text or blob is empty.
pub fn bytes<'r>(row: &'r Row<'_>, column: usize) -> &'r [u8] {
    match row.get_ref(column) {
        Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => bytes,
        _ => &[],
    }
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

impl<'a> Database<'a> {
    /// `log` is its write-ahead log, which is empty unless a writer is running or was killed.
    pub fn open(mut file: impl Read, mut log: &[u8], allowance: &'a Allowance) -> Result<Self> {
        let folder = TempDir::with_prefix("wavegauge-").map_err(damaged)?;
        let copy = |contents: &mut dyn Read, name: &str| {
            io::copy(contents, &mut File::create(folder.path().join(name))?)
        };
        copy(&mut file, "db").map_err(damaged)?;
        copy(&mut log, "db-wal").map_err(damaged)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection =
            Connection::open_with_flags(folder.path().join("db"), flags).map_err(damaged)?;
        let settings = "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON";
        connection.execute_batch(settings).map_err(damaged)?;
        Ok(Self { connection, allowance, _copy: folder })
    }

    /// In the order of their names. A virtual table keeps its rows in some of these.
    pub fn tables(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0";
        self.query(query, &mut |row| {
            names.push(row.get(0).map_err(damaged)?);
            Ok(())
        })?;
        names.sort();
        Ok(names)
    }

    /// Those that are stored, and not computed as they are read.
    pub fn columns(&self, table: &str) -> Result<Vec<String>> {
        const COMPUTED: i64 = 2;
        let mut names = Vec::new();
        self.query(&format!("PRAGMA table_xinfo({})", quoted(table)), &mut |row| {
            if row.get::<_, i64>("hidden").map_err(damaged)? != COMPUTED {
                names.push(row.get("name").map_err(damaged)?);
            }
            Ok(())
        })?;
        Ok(names)
    }

    /// `table` is one of [`Self::tables`].
    pub fn scan(
        &self,
        table: &str,
        columns: &[impl AsRef<str>],
        visit: &mut dyn FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let stored = self.columns(table)?;
        let mut list = Vec::new();
        for column in columns.iter().map(AsRef::as_ref) {
            if !stored.iter().any(|it| it == column) {
                return Err(damaged(format!("its table {table} has no column {column}")));
            }
            list.push(quoted(column));
        }
        self.query(&format!("SELECT {} FROM {} NOT INDEXED", list.join(", "), quoted(table)), visit)
    }

    fn query(&self, sql: &str, visit: &mut dyn FnMut(&Row<'_>) -> Result<()>) -> Result<()> {
        let mut statement = self.connection.prepare(sql).map_err(damaged)?;
        let width = statement.column_count();
        let mut rows = statement.query([]).map_err(damaged)?;
        while let Some(row) = rows.next().map_err(damaged)? {
            let size: usize = (0..width).map(|column| 8 + bytes(row, column).len()).sum();
            self.allowance.spend(256 + size as u64)?;
            visit(row)?;
        }
        Ok(())
    }
}
