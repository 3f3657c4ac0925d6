//! A comparison as a document. Names are the uploader's, so each format keeps them as text.

mod csv;
mod junit;
mod markdown;
mod review;
mod sarif;
pub mod screen;
mod text;
pub mod words;

use std::io;

use serde::{Deserialize, Serialize};

use super::Comparison;
pub use csv::inert;
pub use review::render_review;
pub use sarif::onto_files;
pub use words::count;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::VariantArray,
    utoipa::ToSchema,
)]
#[schema(as = ComparisonFormat)]
#[derive(strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    #[default]
    Json,
    Text,
    Markdown,
    Junit,
    Csv,
    Sarif,
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Text => "text/plain; charset=utf-8",
            Self::Markdown => "text/markdown; charset=utf-8",
            Self::Junit => "application/xml",
            Self::Sarif => "application/sarif+json",
            Self::Csv => "text/csv; charset=utf-8",
        }
    }
}

pub fn render(comparison: &Comparison, format: Format) -> io::Result<String> {
    let mut text = Vec::new();
    write(comparison, format, &mut text)?;
    String::from_utf8(text).map_err(io::Error::other)
}

/// JSON and SARIF, which are by far the longest, are written as they are made.
pub fn write(comparison: &Comparison, format: Format, mut out: impl io::Write) -> io::Result<()> {
    let text = match format {
        Format::Json => {
            serde_json::to_writer(&mut out, comparison)?;
            "\n".to_owned()
        }
        Format::Text => text::render(comparison),
        Format::Markdown => markdown::render(comparison),
        Format::Junit => junit::render(comparison)?,
        Format::Sarif => {
            sarif::write(comparison, &mut out)?;
            "\n".to_owned()
        }
        Format::Csv => csv::render(comparison)?,
    };
    out.write_all(text.as_bytes())
}
