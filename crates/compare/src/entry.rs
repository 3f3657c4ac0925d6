//! One function of a shared report, so that ten thousand rows copy none.

use std::ops::Deref;
use std::sync::Arc;

use model::{FindingCode, FunctionReport, Launch, Report};
use serde::ser::Error;
use serde::{Serialize, Serializer};
use target::relaunch;

use super::{Slot, WholeEntries};

#[derive(Clone, Debug)]
pub struct Entry {
    report: Arc<Report>,
    whole: Option<Arc<WholeEntries>>,
    index: usize,
    /// The function as the policy says that it is launched.
    relaunched: Option<Arc<FunctionReport>>,
}

impl Entry {
    pub(super) fn all(slot: &Slot) -> impl Iterator<Item = Self> {
        slot.report().into_iter().flat_map(|report| {
            (0..report.functions.len()).map(|index| Self {
                report: Arc::clone(report),
                whole: slot.whole.clone(),
                index,
                relaunched: None,
            })
        })
    }

    pub(super) fn launch(&mut self, launch: Launch) {
        let mut function = FunctionReport::clone(self);
        if relaunch(&mut function, self.report.rules, launch) {
            self.relaunched = Some(Arc::new(function));
        }
    }

    /// Does the slow part of writing it as JSON, which many threads can do at once.
    pub(super) fn prepare_json(&self) {
        if let Some(whole) = &self.whole {
            whole.get(self.index);
        }
    }

    pub fn report(&self) -> &Report {
        &self.report
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.report, &other.report)
            && self.index == other.index
            && self.relaunched == other.relaunched
    }
}

impl Deref for Entry {
    type Target = FunctionReport;

    fn deref(&self) -> &FunctionReport {
        self.relaunched.as_deref().unwrap_or(&self.report.functions[self.index])
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(whole) = &self.whole else { return FunctionReport::serialize(self, serializer) };
        let damaged = || S::Error::custom("a stored report is damaged");
        let stored = whole.get(self.index).ok_or_else(damaged)?;
        let Some(launched) = &self.relaunched else { return stored.serialize(serializer) };
        let mut function: FunctionReport =
            serde_json::from_str(stored.get()).map_err(|_| damaged())?;
        (function.resources, function.range) = (launched.resources, launched.range);
        function.occupancy.clone_from(&launched.occupancy);
        if function.resources.dynamic_lds_bytes.is_some() {
            function.findings.retain(|finding| finding.code != FindingCode::DynamicLdsUnknown);
        }
        function.serialize(serializer)
    }
}
