//! What a compiler leaves besides MIR: assembly, code objects, offload bundles and launch files.

mod kind;

pub use kind::{FileKind, kind};
