//! A report's entries as JSON text, to be copied into an answer without being parsed.
//!
//! Two thirds of a report are its passes, loops and findings, which no verdict needs. So the service compares
//! outlines that lack them, but for the findings that cast a doubt, and only the rows of a JSON answer read the rest.

use std::io;
use std::sync::{Arc, LazyLock};

use model::FunctionReport;
use serde::Deserialize;
use serde_json::value::RawValue;

/// Takes out what no comparison reads.
pub fn reduce_to_outline(function: &mut FunctionReport) {
    function.passes.clear();
    function.loops = None;
    function.findings.retain(|finding| finding.code.bears_on_verdicts());
}

type Entries = io::Result<Vec<Box<RawValue>>>;

/// Some consecutive entries. The two sides of a comparison share most of theirs.
#[derive(Debug)]
pub struct EntryPage(LazyLock<Entries, Box<dyn FnOnce() -> Entries + Send>>);

/// A report's pages in order, each with the index of its first entry.
#[derive(Debug)]
pub struct WholeEntries(pub Vec<(usize, Arc<EntryPage>)>);

impl EntryPage {
    /// `read` gives JSON with a list of `functions`. It is called when an entry is first wanted.
    pub fn new(read: impl FnOnce() -> io::Result<String> + Send + 'static) -> Self {
        #[derive(Deserialize)]
        struct Text {
            functions: Vec<Box<RawValue>>,
        }
        Self(LazyLock::new(Box::new(|| Ok(serde_json::from_str::<Text>(&read()?)?.functions))))
    }
}

impl WholeEntries {
    /// None if the report is damaged.
    pub(super) fn get(&self, index: usize) -> Option<&RawValue> {
        let (first, page) = self.0[..self.0.partition_point(|page| page.0 <= index)].last()?;
        Some(page.0.as_ref().ok()?.get(index - first)?)
    }
}
