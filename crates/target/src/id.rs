//! A target id: a processor with the settings that a code object is built for, as in `gfx90a:sramecc+:xnack-`.

use std::fmt;

use model::Result;

use super::Processor;

/// A view of an id as it was written. The processor may be one that we do not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetId<'a> {
    text: &'a str,
}

/// A feature that an id turns on or off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting<'a> {
    pub feature: &'a str,
    pub on: bool,
}

impl<'a> TargetId<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text }
    }

    /// The processor's name or alias, as written.
    pub fn processor_name(self) -> &'a str {
        self.text.split_once(':').map_or(self.text, |(name, _)| name)
    }

    pub fn processor(self) -> Result<&'static Processor> {
        Processor::named(self.processor_name())
    }

    /// Sorted by feature, as LLVM writes them.
    pub fn settings(self) -> Vec<Setting<'a>> {
        let settings = self.text.split(':').skip(1).map(|setting| {
            // In a URL's query, a + that was not escaped arrives as a space or is trimmed away.
            let setting = setting.trim_end_matches(['+', ' ']);
            let off = setting.strip_suffix('-');
            Setting { feature: off.unwrap_or(setting), on: off.is_none() }
        });
        let mut settings = Vec::from_iter(settings);
        settings.sort_by_key(|setting| setting.feature);
        settings
    }

    /// The id as LLVM would write it for `processor`: the settings sorted, and each with its sign.
    pub fn spelled_for(self, processor: &Processor) -> String {
        self.settings().iter().fold(processor.name.to_owned(), |id, each| format!("{id}:{each}"))
    }

    /// The two are the same, or one is the other's processor with no settings.
    pub fn agrees_with(self, other: Self) -> bool {
        self == other || self.processor_name() == other.text || other.processor_name() == self.text
    }
}

impl Setting<'_> {
    pub fn sign(self) -> char {
        if self.on { '+' } else { '-' }
    }
}

impl fmt::Display for TargetId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.text)
    }
}

impl fmt::Display for Setting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.feature, self.sign()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_spelled_as_llvm_does() {
        let id = TargetId::new("GFX90A:xnack-:sramecc ");
        assert_eq!(id.spelled_for(id.processor().unwrap()), "gfx90a:sramecc+:xnack-");
    }

    #[test]
    fn an_unknown_processor_keeps_its_name_and_agrees_with_its_ids() {
        let [bare, on, off] = ["gfx9999", "gfx9999:xnack+", "gfx9999:xnack-"].map(TargetId::new);
        assert!(on.processor().is_err());
        assert_eq!(on.processor_name(), "gfx9999");
        assert!(bare.agrees_with(on) && off.agrees_with(bare) && !on.agrees_with(off));
    }
}
