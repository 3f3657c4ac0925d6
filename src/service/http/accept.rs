//! Choosing between JSON and a route's other format.

use std::cmp::Reverse;

use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use mediatype::names::{_STAR, APPLICATION, CSV, HTML, JSON, PLAIN, Q, TEXT};
use mediatype::{MediaType, MediaTypeList, ReadParams};

pub const TEXT_PLAIN: MediaType = MediaType::new(TEXT, PLAIN);
pub const TEXT_HTML: MediaType = MediaType::new(TEXT, HTML);
pub const TEXT_CSV: MediaType = MediaType::new(TEXT, CSV);

/// Whether `Accept` ranks this type above JSON, which is also the answer if it takes neither.
pub fn prefers(headers: &HeaderMap, other: MediaType<'_>) -> bool {
    let lines = headers.get_all(ACCEPT).iter().filter_map(|line| line.to_str().ok());
    let ranges = Vec::from_iter(lines.flat_map(MediaTypeList::new).flatten());
    // The most specific range gives a type its quality, and the earlier range breaks a tie.
    let rank = |offer: MediaType<'_>| {
        let patterns = [(offer.ty, offer.subty), (offer.ty, _STAR), (_STAR, _STAR)];
        let place = patterns.iter().enumerate().find_map(|(wildcards, &pattern)| {
            Some((wildcards, ranges.iter().position(|range| (range.ty, range.subty) == pattern)?))
        })?;
        let quality = ranges[place.1].get_param(Q).and_then(|q| q.as_str().parse().ok());
        Some((quality.unwrap_or(1.0), Reverse(place))).filter(|rank| rank.0 > 0.0)
    };
    rank(other) > rank(MediaType::new(APPLICATION, JSON))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_type_of_the_highest_quality_wins() {
        for (lines, as_text) in [
            ("", false),
            ("*/*", false),
            ("image/png", false),
            ("text/plain", true),
            ("Text/Plain; charset=UTF-8", true),
            ("text/plainer", false),
            ("text/*", true),
            ("text/html, text/plain", true),
            ("text/html\ntext/plain", true),
            ("no type, text/plain", true),
            ("*/*, text/plain", true),
            ("application/json, text/plain, */*", false),
            ("text/plain;q=0", false),
            ("text/plain; Q=0.5, application/json", false),
            ("application/json;q=0.5, text/plain;q=0.6", true),
            ("application/json;q=0, */*", true),
            ("text/plain;q=0.1, text/*, application/json;q=0.5", false),
        ] {
            let headers = lines.lines().map(|line| (ACCEPT, line.parse().unwrap())).collect();
            assert_eq!(prefers(&headers, TEXT_PLAIN), as_text, "{lines}");
        }
    }
}
