//! Forecasts that are kept, so that a module costs only the functions that have changed.
//!
//! A key holds all that a forecast depends on: the function's closure in its module, the target, the pipeline, and what
//! its callees overwrite. They are kept in memory alone, so the analyzer and its limits are the same for all. What moves
//! when another function is edited, which is lines and the numbers of metadata, is looked up afresh.

use std::sync::Arc;

use formats::mir::Document;
use ir::{Function, IrModule, Operand, References};
use model::{Limits, LoopReport, Result};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};

use super::causes::private_arrays;
use super::forecast::Forecast;

/// About what a kernel of a library takes.
const USUAL_BYTES: usize = 3000;

/// Cheap to clone. The hash is a cryptographic one, as projects that do not trust each other may share it.
#[derive(Clone)]
pub struct Forecasts(Arc<Cache<[u8; 32], Arc<Kept>, Size>>);

struct Kept {
    forecast: Forecast,
    last_line: u32,
    /// For each of the forecast's `locations`, its place among the function's references.
    locations: Vec<Option<u32>>,
}

#[derive(Clone)]
struct Size;

impl Weighter<[u8; 32], Arc<Kept>> for Size {
    fn weight(&self, _: &[u8; 32], kept: &Arc<Kept>) -> u64 {
        let Forecast { report, used, shape, .. } = &kept.forecast;
        let loops = shape.as_ref().and_then(|shape| shape.loops.as_ref()).map_or(0, Vec::len);
        let messages = report.findings.iter().map(|finding| &finding.message);
        let texts = [&report.name, &report.display_name].into_iter().chain(&used.callees);
        let text: usize = texts.chain(messages).map(|text| text.len() + size_of::<String>()).sum();
        (USUAL_BYTES + text + loops * (size_of::<LoopReport>() + 128)) as u64
    }
}

impl std::fmt::Debug for Forecasts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} forecasts", self.count())
    }
}

impl Forecasts {
    /// They take about that many bytes at most.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Cache::with_weighter(bytes / USUAL_BYTES, bytes as u64, Size)))
    }

    fn count(&self) -> usize {
        self.0.len()
    }

    /// `request` spells out all that is asked of each function of a module.
    pub(super) fn under(&self, request: &str) -> Reuse<'_> {
        Reuse { forecasts: self, request: Sha256::new_with_prefix(Sha256::digest(request)) }
    }
}

pub struct Reuse<'a> {
    forecasts: &'a Forecasts,
    request: Sha256,
}

/// Where one function's forecast is, or will be, kept.
pub struct Key<'a, 's> {
    forecasts: &'a Forecasts,
    document: &'a Document<'s>,
    name: std::borrow::Cow<'s, str>,
    references: References<'s>,
    hash: [u8; 32],
}

impl<'a> Reuse<'a> {
    /// That of a function that makes no call.
    pub fn key<'s>(&self, document: &'a Document<'s>, ir: &IrModule<'s>) -> Option<Key<'a, 's>> {
        let name = document.name()?;
        let mut hash = self.request.clone();
        hash.update(format!("{name:?}"));
        let references = ir.closure(&name, document.text(), |bytes| hash.update(bytes))?;
        let hash = hash.finalize().into();
        Some(Key { forecasts: self.forecasts, document, name, references, hash })
    }
}

impl<'s> Key<'_, 's> {
    /// Takes in the function's calls, once they preserve all that they will. Says whether it makes any.
    pub fn add_calls(&mut self, func: &Function<'_>, ir: &IrModule<'_>) -> bool {
        let mut hash = None;
        for inst in func.all_insts() {
            let preserved = func.preserved(inst);
            if preserved.is_none() && !func.opcode(inst).is_call() {
                continue;
            }
            let hash = hash.get_or_insert_with(|| Sha256::new_with_prefix(self.hash));
            let callee = func.callee(inst);
            let callee = callee.as_deref().map(|name| ir.resolve(name));
            let mask = func.operands(inst).iter().find(|it| matches!(it, Operand::RegMask(_)));
            hash.update(format!("{callee:?} {mask:?}"));
            for word in preserved.iter().flat_map(|set| set.words) {
                hash.update(word.to_le_bytes());
            }
        }
        hash.map(|hash| self.hash = hash.finalize().into()).is_some()
    }

    pub fn recall(&self, ir: &IrModule<'s>, limits: &Limits) -> Result<Option<Forecast>> {
        let Some(kept) = self.forecasts.0.get(&self.hash) else { return Ok(None) };
        let mut forecast = kept.forecast.clone();
        for finding in &mut forecast.report.findings {
            finding
                .move_lines(self.document.last_line().wrapping_sub(kept.last_line).cast_signed());
        }
        let spell =
            |place: &Option<u32>| Some(self.references.spellings[(*place)? as usize].into());
        forecast.locations = kept.locations.iter().map(spell).collect();
        // Their names and lines are in the debug information. Few functions have any.
        if !forecast.report.scratch.is_empty() {
            forecast.report.scratch = private_arrays(&self.document.parse(limits)?, ir);
        }
        Ok(Some(forecast))
    }

    pub fn keep(self, forecast: &Forecast) {
        let place = |written: &Option<String>| match written {
            Some(written) => self.references.place(written).map(Some),
            None => Some(None),
        };
        if let Some(locations) = forecast.locations.iter().map(place).collect()
            && forecast.report.name == self.name
        {
            let last_line = self.document.last_line();
            let kept = Kept { forecast: forecast.clone(), last_line, locations };
            self.forecasts.0.insert(self.hash, Arc::new(kept));
        }
    }
}

#[cfg(test)]
mod tests;
