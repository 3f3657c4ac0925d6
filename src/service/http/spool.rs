//! An answer that waits for its client compressed, so that a slow one holds little memory and nobody's turn.

use std::io::{self, BufWriter, Cursor, Read};

use axum::body::Body;
use futures_util::stream;

use super::limits::Admission;
use super::{Problem, Result};

const CHUNK_BYTES: usize = 64 << 10;
/// What unpacking takes: zstd's window at level 1, and its buffers.
const DECODER_BYTES: usize = 1 << 20;

pub struct Spool(Vec<u8>);

impl Spool {
    /// Call it off the async threads.
    pub fn new(
        write: impl FnOnce(&mut BufWriter<zstd::Encoder<'_, Vec<u8>>>) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, zstd::Encoder::new(Vec::new(), 1)?);
        write(&mut out)?;
        let mut packed = out.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        packed.shrink_to_fit();
        Ok(Self(packed))
    }

    /// A long answer counts among the bodies in flight until it has been sent.
    pub fn into_body(self, admission: &Admission) -> Result<Body> {
        let is_long = self.0.len() > CHUNK_BYTES;
        let memory =
            admission.admit_answer(if is_long { self.0.len() + DECODER_BYTES } else { 0 })?;
        let mut plain =
            zstd::Decoder::with_buffer(Cursor::new(self.0)).map_err(Problem::internal)?;
        let chunks = std::iter::from_fn(move || {
            let _held = &memory;
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            let length = plain.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
            length.map(|length| (length > 0).then_some(chunk)).transpose()
        });
        Ok(Body::from_stream(stream::iter(chunks)))
    }
}
