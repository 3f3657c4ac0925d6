//! A policy's `[[budget]]`: bounds that the head's kernels must keep, whatever the base's did.

use std::collections::BTreeMap;
use std::fmt;

use model::figures::{BUDGETED, Figure};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::pairing::SlotKernel;
use super::policy::{Pattern, Selector};

/// Each is tried on every kernel.
const MAX_EXCEPTIONS: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Budget {
    patterns: [Option<Pattern>; 4],
    /// The kernels that it does not hold for.
    except: Vec<Pattern>,
    /// By place in [`BUDGETED`].
    bounds: BTreeMap<usize, u32>,
}

impl Budget {
    pub fn selector(&self) -> Selector<'_> {
        Selector(self.patterns.each_ref())
    }

    pub fn fault(&self) -> Option<&'static str> {
        if self.except.len() > MAX_EXCEPTIONS {
            Some("a budget may have 100 patterns in `except` at most")
        } else {
            self.bounds.is_empty().then_some("this budget sets no bound")
        }
    }

    pub fn excepts(&self, kernel: &SlotKernel<'_>) -> bool {
        self.except.iter().any(|pattern| pattern.matches_name(&kernel.entry))
    }

    /// Whether it holds every kernel of `other` to this bound or to a tighter one.
    pub fn is_as_tight_as(&self, other: &Self, figure: Figure, bound: u32) -> bool {
        let mut patterns = self.patterns.iter().zip(&other.patterns);
        patterns.all(|(own, others)| own.is_none() || own == others)
            && self.except.iter().all(|pattern| other.except.contains(pattern))
            && self.bounds().any(|(own, limit)| own == figure && !figure.is_worse(limit, bound))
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
    Except,
    Bound(usize),
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let bounds = BUDGETED.iter().map(|(key, _)| *key);
        if let Some(place) = Selector::KEYS.iter().position(|&key| key == name) {
            Ok(Self::Pattern(place))
        } else if let Some(place) = bounds.clone().position(|key| key == name) {
            Ok(Self::Bound(place))
        } else if name == "except" {
            Ok(Self::Except)
        } else {
            let known = Vec::from_iter(Selector::KEYS.into_iter().chain(["except"]).chain(bounds));
            Err(format!("unknown field `{name}`, expected one of `{}`", known.join("`, `")))
        }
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
                Key::Except => self.except = map.next_value()?,
                Key::Bound(place) => _ = self.bounds.insert(place, map.next_value()?),
            }
        }
        Ok(self)
    }
}
