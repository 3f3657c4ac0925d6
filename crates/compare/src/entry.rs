//! One function of a shared report, so that ten thousand rows copy none.

use std::ops::Deref;
use std::sync::Arc;

use model::{FunctionReport, Launch, Report};
use serde::{Serialize, Serializer};
use target::relaunch;

use super::Slot;

#[derive(Clone, Debug)]
pub struct Entry {
    report: Arc<Report>,
    index: usize,
    /// The function as the policy says that it is launched.
    relaunched: Option<Arc<FunctionReport>>,
}

impl Entry {
    pub(super) fn all(slot: &Slot) -> impl Iterator<Item = Self> {
        slot.report().into_iter().flat_map(|report| {
            (0..report.functions.len()).map(|index| Self {
                report: Arc::clone(report),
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

    /// Its place among the report's functions.
    pub(super) fn index(&self) -> usize {
        self.index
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
        FunctionReport::serialize(self, serializer)
    }
}
