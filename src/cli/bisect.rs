//! `wavegauge compare --bisect`: what a comparison's listed kernels say of one commit.

use compare::{KernelStatus, ReasonCode};
use serde::Deserialize;

use super::{Failure, Outcome, Status};

/// The service's answer is JSON, so a local one is read the same way.
#[derive(Deserialize)]
struct Comparison {
    kernels: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    status: KernelStatus,
    doubts: Vec<ReasonCode>,
}

pub fn status(comparison: &str) -> Outcome {
    use KernelStatus::{Added, Regressed, Removed, Uncompared};
    let Comparison { kernels } = serde_json::from_str(comparison).map_err(Failure::bad_input)?;
    if kernels.iter().any(|row| row.status == Regressed) {
        return Ok(Status::Regression);
    }
    let why = if kernels.is_empty() {
        "no kernel matches"
    } else if kernels.iter().any(|row| matches!(row.status, Added | Removed | Uncompared)) {
        "one side lacks the kernel"
    } else if kernels.iter().any(|row| !row.doubts.is_empty()) {
        "the kernel may have regressed, but that is not certain"
    } else {
        return Ok(Status::Success);
    };
    Err(Failure::bad_input(format!("this build cannot be judged: {why}")))
}
