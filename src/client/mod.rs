//! What `submit` and `compare` do on the user's machine: run the user's LLVM tools, tell which commit
//! a build is of, and talk to the service.

mod cache;
mod ci;
mod comment;
mod commit;
pub mod compilers;
mod failure;
mod git;
mod http;
mod llc;
mod local;
mod stored;
mod upload;

pub use commit::{Commit, CommitFlags, policy_of_baseline};
pub use failure::{Failure, Status};
pub use http::{Plan, Request, Service, ServiceFlags};
pub use llc::Llc;
pub use local::{analyze_builds, annotate, find_build, find_sides, unread_or_stop};
pub use stored::StoredSide;
pub use upload::{Sent, Uploader};
pub use {comment::CommentFlags, git::Repository};

use indicatif::{ProgressBar, ProgressStyle};

type Result<T> = std::result::Result<T, Failure>;

/// It is drawn only on a terminal.
pub fn progress(doing: &'static str, modules: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} modules, {eta} left");
    let bar = if modules > 1 { ProgressBar::new(modules as u64) } else { ProgressBar::hidden() };
    bar.with_message(doing).with_style(style.expect("our own template is valid"))
}
