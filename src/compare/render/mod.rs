//! A comparison as a document. Names are the uploader's, so each format keeps them as text.

mod csv;
mod junit;
mod markdown;
mod text;
pub mod words;

use serde::{Deserialize, Serialize};

use super::Comparison;
#[cfg(feature = "service")]
pub use csv::inert;
pub use words::count;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "service", schema(as = ComparisonFormat))]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    Json,
    Text,
    Markdown,
    Junit,
    Csv,
}

impl Format {
    #[cfg(feature = "service")]
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Text => "text/plain; charset=utf-8",
            Self::Markdown => "text/markdown; charset=utf-8",
            Self::Junit => "application/xml",
            Self::Csv => "text/csv; charset=utf-8",
        }
    }
}

pub fn render(comparison: &Comparison, format: Format) -> String {
    const IN_MEMORY: &str = "a comparison can be written to memory";
    match format {
        Format::Json => serde_json::to_string(comparison).expect(IN_MEMORY) + "\n",
        Format::Text => text::render(comparison),
        Format::Markdown => markdown::render(comparison),
        Format::Junit => junit::render(comparison).expect(IN_MEMORY),
        Format::Csv => csv::render(comparison).expect(IN_MEMORY),
    }
}
