//! AOTriton's `.aks2`: a header, and then one xz stream that has a directory and the images end to end.
//!
//! The layout is that of AOTriton's `aks2.py`. All numbers have 32 bits.

use std::io::Read;

use model::text::shorten;
use model::{Allowance, Error, Launch, Limits, Result};

use super::{Compression, Contents, Member, Visit, damaged, tag};

/// A real one has some 120 bytes for each of at most a few thousand images.
const MAX_DIRECTORY_BYTES: usize = 16 << 20;

pub fn aks2_members(
    mut bytes: &[u8],
    limits: &Limits,
    allowance: &Allowance,
    visit: Visit<'_, '_>,
) -> Result<()> {
    let [_magic, unpacked_size, count, directory_size] = numbers(&mut bytes)?;
    allowance.spend(unpacked_size.into())?;
    let images_size = unpacked_size.checked_sub(directory_size);
    let images_size = images_size.ok_or_else(|| damaged("its directory is larger than it"))?;
    let mut stream = Compression::Xz.decoder(bytes).map_err(damaged)?;
    let mut directory = &take(&mut stream, directory_size, MAX_DIRECTORY_BYTES)?[..];

    let mut images = stream.take(images_size.into());
    for _ in 0..count {
        let [lds, threads, offset, size, name_size] = numbers(&mut directory)?;
        let name = take(&mut directory, name_size, limits.name_length)?;
        if u64::from(offset) + images.limit() != u64::from(images_size) {
            return Err(damaged("its images do not lie end to end"));
        }
        let contents = match size {
            0 => Contents::Nothing,
            _ => Contents::Bytes(take(&mut images, size, limits.unpacked_bytes)?.into()),
        };
        // Kernels that were written in assembly have zeros.
        let launch = match threads {
            0 => Launch::default(),
            _ => Launch { workgroup_size: Some(threads), dynamic_lds: Some(lds) },
        };
        visit(Member { name: file_name(&name), contents, launch })?;
    }
    // To read to the end also checks the stream's sum.
    if images.into_inner().read(&mut [0]).map_err(damaged)? > 0 || !directory.is_empty() {
        return Err(damaged("it has more than its directory lists"));
    }
    Ok(())
}

/// Newer releases spell out every argument, which is too long for a module's name.
fn file_name(entry: &[u8]) -> String {
    const LONGEST: usize = 160;
    let whole = String::from_utf8_lossy(entry);
    let whole = whole.trim_end_matches('\0');
    match shorten(whole, LONGEST) {
        name if name == whole => format!("{name}.hsaco"),
        name => format!("{name}-{}.hsaco", tag(entry)),
    }
}

fn numbers<const N: usize>(bytes: &mut &[u8]) -> Result<[u32; N]> {
    let mut words = [[0; 4]; N];
    bytes.read_exact(words.as_flattened_mut()).map_err(damaged)?;
    Ok(words.map(u32::from_le_bytes))
}

fn take(stream: &mut dyn Read, size: u32, most: usize) -> Result<Vec<u8>> {
    if size as usize > most {
        return Err(Error::too_large(format!(
            "it has a part of {size} bytes, and {most} is the most"
        )));
    }
    let mut bytes = Vec::new();
    stream.take(size.into()).read_to_end(&mut bytes).map_err(damaged)?;
    if bytes.len() < size as usize { Err(damaged("a part is past its end")) } else { Ok(bytes) }
}
