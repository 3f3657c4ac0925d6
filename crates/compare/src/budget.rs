//! A policy's `[[budget]]`: bounds that the head's kernels must keep, whatever the base's did.

use std::collections::BTreeMap;
use std::fmt;

use model::figures::{BUDGETED, Figure};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::policy::{Pattern, Selector};

#[derive(Clone, Debug, Default)]
pub struct Budget {
    patterns: [Option<Pattern>; 4],
    /// By place in [`BUDGETED`].
    bounds: BTreeMap<usize, u32>,
}

impl Budget {
    pub fn selector(&self) -> Selector<'_> {
        Selector(self.patterns.each_ref())
    }

    /// Each bound is a least value if more of its figure is better, else a greatest.
    pub fn bounds(&self) -> impl Iterator<Item = (Figure, u32)> {
        self.bounds.iter().map(|(&place, &bound)| (BUDGETED[place].1, bound))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
enum Key {
    Pattern(usize),
    Bound(usize),
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let keys = || Selector::KEYS.into_iter().chain(BUDGETED.iter().map(|(key, _)| *key));
        let place = keys().position(|key| key == name).ok_or_else(|| {
            let known = keys().collect::<Vec<_>>().join("`, `");
            format!("unknown field `{name}`, expected one of `{known}`")
        })?;
        Ok(place.checked_sub(Selector::KEYS.len()).map_or(Self::Pattern(place), Self::Bound))
    }
}

// Written out, since `#[serde(flatten)]` would lose the line of a misspelt key.
impl<'de> Deserialize<'de> for Budget {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Budget {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a budget")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key()? {
            match key {
                Key::Pattern(place) => self.patterns[place] = Some(map.next_value()?),
                Key::Bound(place) => _ = self.bounds.insert(place, map.next_value()?),
            }
        }
        Ok(self)
    }
}
