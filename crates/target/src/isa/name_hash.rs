//! Where a name goes in the hash tables that the build script writes and `index.rs` reads.

pub const EMPTY: u32 = u32::MAX;

/// The slots to try in turn, of a table whose size is a power of two. The hash is FNV-1a, the same on any host.
pub fn probes(name: &str, slots: usize) -> impl Iterator<Item = usize> + use<> {
    let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let first = name.bytes().fold(0x811c_9dc5, step) as usize & (slots - 1);
    (first..first + slots).map(move |at| at & (slots - 1))
}
