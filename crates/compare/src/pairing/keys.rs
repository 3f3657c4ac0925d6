//! What stays the same of a kernel's name from build to build.

use std::borrow::Cow;

use model::FunctionReport;
use regex_lite::{Regex, RegexBuilder};
use serde::Deserialize;

/// A policy's `[[rename]]`: two names are one kernel's if they are equal once it is applied to both.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    from: Expression,
    to: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Expression(Regex);

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Matching takes the expression's size times the name's length.
        let built = RegexBuilder::new(&text).size_limit(16 << 10).build();
        built.map(Self).map_err(|error| format!("`from` is no regular expression: {error}"))
    }
}

/// The name after every rule. None if there is no rule, or they make it grow without measure.
pub fn renamed<'a>(renames: &[Rename], name: &'a str) -> Option<Cow<'a, str>> {
    const REPLACEMENTS: usize = 64;
    let longest = 2 * name.len() + 1024;
    renames.first()?;
    renames.iter().try_fold(Cow::from(name), |name, Rename { from, to }| {
        let renamed = match from.0.replacen(&name, REPLACEMENTS, to.as_str()) {
            Cow::Borrowed(_) => name,
            Cow::Owned(renamed) => renamed.into(),
        };
        (renamed.len() <= longest).then_some(renamed)
    })
}

impl Rename {
    pub fn fault(&self) -> Option<&'static str> {
        let is_long = self.to.len() > 256 || self.to.matches('$').count() > 8;
        is_long.then_some("`to` may have 256 bytes and 8 groups at most")
    }
}

/// The symbol, without what a build makes up.
pub fn stem(function: &FunctionReport) -> Cow<'_, str> {
    model::stem(function.symbol())
}
