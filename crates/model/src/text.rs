//! Small things that readers and writers of text need.

use std::borrow::Cow;

/// Text from a file's or a request's bytes, with any byte order mark honoured and LF line ends.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if memchr::memchr(b'\r', text.as_bytes()).is_some() {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text
    }
}

/// As `str::split_once` at an ASCII character, without a set-up that takes longer than the search of a few words.
#[inline]
pub fn split_at_byte(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

pub fn line_ends(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

/// `1 kernel`, `2 kernels`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One line that no terminal, XML parser or CI runner takes for more than text.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{fffe}' | '\u{ffff}')
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    // Runners obey `##[error]` and `##vso[…]` anywhere in a line, and `::error::` at its start.
    let line = text.replace(is_unsafe, " ").replace("##[", "## [").replace("##vso[", "## vso[");
    if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line }
}

/// Cuts out the middle, as template instances differ at their ends.
pub fn shorten(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.to_owned();
    }
    let start = text.chars().take(most / 2);
    let end = text.chars().skip(length - (most - 1) / 2);
    start.chain(['…']).chain(end).collect()
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn printable_text_gives_no_commands() {
        assert_eq!(printable("a\x1b[2J\u{9b}\u{202e}\n::error::b"), "a [2J   ::error::b");
        assert_eq!(printable("\n::error::a ##[group]"), " : :error::a ## [group]");
        assert_eq!(printable("ns::größe<1>#2"), "ns::größe<1>#2");
    }
}
