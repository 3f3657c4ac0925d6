//! Which kernel a name stands for, and what stays the same of it from build to build.

use std::borrow::Cow;
use std::fmt;

const OPENMP: &str = "__omp_offloading_";

/// A kernel of a module. Reports spell it `symbol` or `symbol#tag`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelId<'a> {
    pub symbol: &'a str,
    pub tag: Option<Tag>,
}

/// What tells a kernel from others of its symbol, as a library has from several source files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    /// A hash of a kernel that only its own code object has. It lasts from build to build.
    Neighbour(u32),
    /// Its place by cost, from 2. Any edit can change that.
    Rank(u32),
}

impl<'a> KernelId<'a> {
    pub fn parse(name: &'a str) -> Self {
        let tagged = |(symbol, tag)| Some(Self { symbol, tag: Some(Tag::parse(tag)?) });
        name.rsplit_once('#').and_then(tagged).unwrap_or(Self { symbol: name, tag: None })
    }
}

impl Tag {
    /// No module has so many kernels that a rank is as long as a hash.
    const HASH_DIGITS: usize = 8;

    fn parse(text: &str) -> Option<Self> {
        match text.len() {
            Self::HASH_DIGITS => u32::from_str_radix(text, 16).ok().map(Self::Neighbour),
            _ => text.parse().ok().map(Self::Rank),
        }
    }
}

impl fmt::Display for KernelId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.symbol)?;
        match self.tag {
            Some(Tag::Neighbour(hash)) => write!(f, "#{hash:00$x}", Tag::HASH_DIGITS),
            Some(Tag::Rank(rank)) => write!(f, "#{rank}"),
            None => Ok(()),
        }
    }
}

/// The symbol, without the numbers that a build makes up.
pub fn stem(symbol: &str) -> Cow<'_, str> {
    match openmp_region(symbol) {
        Some((function, _)) => format!("{OPENMP}{function}").into(),
        None => without_inductors_number(symbol).into(),
    }
}

/// The function and the line in `__omp_offloading_<device>_<inode>_<function>_l<line>[_<count>]`.
pub fn openmp_region(symbol: &str) -> Option<(&str, (u32, u32))> {
    let named = symbol.strip_prefix(OPENMP)?.splitn(3, '_').nth(2)?;
    let (function, place) = named.rsplit_once("_l")?;
    let (line, count) = place.split_once('_').unwrap_or((place, "0"));
    Some((function, (line.parse().ok()?, count.parse().ok()?)))
}

/// PyTorch Inductor numbers its kernels through the graph, as in `triton_poi_fused_add_3`, so any edit renumbers them.
pub fn without_inductors_number(name: &str) -> &str {
    let is_numbered = |(stem, number): &(&str, &str)| {
        stem.starts_with("triton_") && stem.contains("_fused") && number.parse::<u32>().is_ok()
    };
    name.rsplit_once('_').filter(is_numbered).map_or(name, |(stem, _)| stem)
}

/// Drops each word of eight or more hex digits. Shorter ones are as likely to be tile sizes.
pub fn without_hashes(name: &str) -> String {
    name.split_inclusive(|c: char| !c.is_ascii_alphanumeric())
        .map(|piece| {
            let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
            let is_hash = word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
            if is_hash { &piece[word.len()..] } else { piece }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_reads_back_as_reports_spell_it() {
        for (name, symbol, tag) in [
            ("fill", "fill", None),
            ("fill#2", "fill", Some(Tag::Rank(2))),
            ("fill#00000012", "fill", Some(Tag::Neighbour(18))),
            ("odd#name", "odd#name", None),
        ] {
            assert_eq!(KernelId::parse(name), KernelId { symbol, tag });
            assert_eq!(KernelId { symbol, tag }.to_string(), name);
        }
    }
}
