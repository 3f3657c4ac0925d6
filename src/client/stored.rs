//! A commit that the service holds, as the base of a comparison that is made here.

use compare::{Outcome, Policy, Side, SideState, Slot};
use model::{Profile, StoredModule};

use super::{Failure, Result, Service, Status, git};

pub struct StoredSide {
    pub side: Side,
    pub policy: Option<Policy>,
    pub profile: Option<Profile>,
}

impl StoredSide {
    /// `name` is what the service calls a commit or a branch, or else what git does, such as `HEAD~1`.
    pub fn fetch(service: &Service, name: &str, wait: u64) -> Result<Self> {
        let build =
            service.stored_build(name, wait).or_else(|failure| match git::resolve(name) {
                Some(id) if failure.status == Status::BadInput && id != name => {
                    service.stored_build(&id, wait)
                }
                _ => Err(failure),
            })?;
        if build.revision != analyzer::REVISION {
            return Err(Failure::bad_input(format!(
                "the service's analyzer is revision {} and this one is {}, so their figures cannot be compared: \
                 install the service's version of wavegauge",
                build.revision,
                analyzer::REVISION
            )));
        }
        let side = Side {
            commit: Some(build.commit),
            state: build.incomplete.map_or(SideState::Complete, SideState::Incomplete),
            slots: build.modules.into_iter().map(slot).collect(),
            files: build.files,
        };
        let policy = build.policy.map(|text| Policy::parse(text.as_bytes())).transpose()?;
        Ok(Self { side, policy, profile: build.profile })
    }
}

fn slot(module: StoredModule) -> Slot {
    let outcome = match (module.report, module.error) {
        (Some(report), _) => Outcome::Done(report.into()),
        (None, Some(error)) => Outcome::Failed(error),
        (None, None) => Outcome::Pending,
    };
    Slot {
        compiler: module.compiler,
        options: module.options,
        is_contested: module.contested,
        ..Slot::new(module.name, module.target.unwrap_or_default(), module.variant, outcome)
    }
}
