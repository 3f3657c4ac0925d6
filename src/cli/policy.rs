//! The project's `wavegauge.toml`, and the flags that go with it.

use std::path::PathBuf;

use compare::Policy;
use model::Profile;

use super::Failure;
use super::files::in_file;

const POLICY_FILE: &str = "wavegauge.toml";

#[derive(clap::Args)]
pub struct Search {
    /// By default, the nearest wavegauge.toml from here up to the repository's root.
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Leave out the files and folders that match, such as tests or *.debug, besides those that the policy names.
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,
    /// A kernel trace from rocprof or PyTorch's profiler, which says how each kernel is launched and how much of the time it takes.
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
}

impl Search {
    /// For a command that searches no build.
    pub fn of_policy(policy: Option<PathBuf>) -> Self {
        Self { policy, exclude: Vec::new(), profile: None }
    }

    pub fn policy_path(&self) -> Option<PathBuf> {
        self.policy.clone().or_else(find_policy)
    }

    /// The policy, and its file as it is sent to the service.
    pub fn policy(&self) -> Result<(Policy, Vec<u8>), Failure> {
        let Some(path) = self.policy_path() else {
            return Ok(Default::default());
        };
        let file = std::fs::read(&path).map_err(|error| in_file(&path, error))?;
        Ok((Policy::parse(&file).map_err(|error| in_file(&path, error))?, file))
    }

    pub fn profile(&self) -> Result<Option<Profile>, Failure> {
        let Some(path) = &self.profile else { return Ok(None) };
        let file = std::fs::File::open(path).map_err(|error| in_file(path, error))?;
        let size = file.metadata().map_err(|error| in_file(path, error))?.len();
        formats::read_profile(file, size as usize).map(Some).map_err(|error| in_file(path, error))
    }

    pub fn exclusions(&self, policy: &Policy) -> Vec<String> {
        [&self.exclude[..], &policy.exclude].concat()
    }
}

/// Where a first policy goes.
pub fn default_path() -> PathBuf {
    searched_folders().pop().unwrap_or_default().join(POLICY_FILE)
}

fn find_policy() -> Option<PathBuf> {
    searched_folders().iter().map(|folder| folder.join(POLICY_FILE)).find(|path| path.exists())
}

/// From here up to the repository's root. Outside a repository, only here: a stray file above must not loosen the gate.
fn searched_folders() -> Vec<PathBuf> {
    let here = std::env::current_dir().unwrap_or_default();
    let levels = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    here.ancestors().take(levels + 1).map(PathBuf::from).collect()
}
