//! Rows in the binary format of `COPY`, which Postgres takes in without parsing any text.

use std::io;

use sqlx::encode::IsNull;
use sqlx::postgres::PgArgumentBuffer;
use sqlx::{Encode, PgConnection, Postgres};

use super::Result;

/// The signature, no flags and no extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = b"\xff\xff";
const SEND_BYTES: usize = 1 << 16;

/// Rows that lack their first column, a `bigint` that is the same for all and is known only later.
#[derive(Debug, Default)]
pub(super) struct Rows {
    fields: PgArgumentBuffer,
    ends: Vec<usize>,
}

impl Rows {
    /// Nothing is cast, so `value` must have its column's very type.
    pub fn field<'q>(&mut self, value: impl Encode<'q, Postgres>) -> io::Result<()> {
        let start = self.fields.len();
        self.fields.extend([0; 4]);
        let length = match value.encode(&mut self.fields).map_err(io::Error::other)? {
            IsNull::Yes => -1,
            IsNull::No => i32::try_from(self.fields.len() - start - 4).map_err(io::Error::other)?,
        };
        self.fields[start..start + 4].copy_from_slice(&length.to_be_bytes());
        Ok(())
    }

    pub fn end_row(&mut self) {
        self.ends.push(self.fields.len());
    }

    /// Equal only for equal rows.
    pub fn as_bytes(&self) -> &[u8] {
        &self.fields
    }

    fn write_tuples(&self, columns: i16, first: i64, tuples: &mut Vec<u8>) {
        let head = [&columns.to_be_bytes()[..], &8i32.to_be_bytes(), &first.to_be_bytes()].concat();
        let mut start = 0;
        for &end in &self.ends {
            tuples.extend_from_slice(&head);
            tuples.extend_from_slice(&self.fields[start..end]);
            start = end;
        }
    }
}

/// `groups` is rows, each with the value of their first column.
pub(super) async fn insert(
    connection: &mut PgConnection,
    table: &'static str,
    columns: &[&'static str],
    groups: &[(i64, &Rows)],
) -> Result<()> {
    if groups.is_empty() {
        return Ok(());
    }
    let statement = format!("copy {table} ({}) from stdin (format binary)", columns.join(", "));
    let mut copy = connection.copy_in_raw(&statement).await?;
    let mut data = HEADER.to_vec();
    for (first, rows) in groups {
        rows.write_tuples(columns.len() as i16, *first, &mut data);
        if data.len() > SEND_BYTES {
            copy.send(std::mem::take(&mut data)).await?;
        }
    }
    data.extend_from_slice(TRAILER);
    copy.send(data).await?;
    copy.finish().await?;
    Ok(())
}
