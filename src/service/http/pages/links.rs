//! The URLs of a project's pages. Projects' names and commits' ids need no escaping in a path.

use serde::Deserialize;

use crate::service::store::{Project, Slot};

#[derive(Clone, Debug)]
pub struct Links {
    pub project: String,
    /// The branch being looked at, unless it is the default.
    pub branch: Option<String>,
    /// The commit being looked at. Links without one follow the branch's head.
    pub commit: Option<String>,
}

/// A kernel's identity within its project.
#[derive(Clone, Debug, Deserialize)]
pub struct KernelId {
    pub module: String,
    /// The symbol.
    pub kernel: String,
    #[serde(default)]
    pub target: String,
    #[serde(default)]
    pub variant: String,
}

impl KernelId {
    pub fn of(slot: &Slot, symbol: &str) -> Self {
        Self {
            module: slot.name.clone(),
            kernel: symbol.to_owned(),
            target: slot.target.clone().unwrap_or_default(),
            variant: slot.variant.clone().unwrap_or_default(),
        }
    }

    /// An id that names no target is of any.
    pub fn is_in(&self, slot: &Slot) -> bool {
        slot.name == self.module
            && slot.variant.as_deref().unwrap_or_default() == self.variant
            && (self.target.is_empty() || slot.target.as_ref() == Some(&self.target))
    }

    pub fn pairs(&self) -> [(&str, &str); 4] {
        let Self { module, kernel, target, variant } = self;
        [("module", module), ("kernel", kernel), ("target", target), ("variant", variant)]
    }

    /// `gemm · gfx942 · fast-math`.
    pub fn slot(&self) -> String {
        let parts = [&self.module, &self.target, &self.variant].map(String::as_str);
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
    }
}

/// Empty values are left out.
pub fn url(path: &str, pairs: &[(&str, &str)]) -> String {
    let given: Vec<_> = pairs.iter().filter(|(_, value)| !value.is_empty()).collect();
    match serde_urlencoded::to_string(given).unwrap_or_default() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

pub fn pairs_of(query: &str) -> Vec<(String, String)> {
    serde_urlencoded::from_str(query).unwrap_or_default()
}

impl Links {
    pub fn new(project: &Project, branch: Option<&str>) -> Self {
        let branch = branch.filter(|&branch| branch != project.default_branch);
        Self { project: project.name.clone(), branch: branch.map(str::to_owned), commit: None }
    }

    /// `page` is empty for the overview, else such as `/kernels`.
    pub fn page(&self, page: &str, pairs: &[(&str, &str)]) -> String {
        let branch = [("branch", self.branch.as_deref().unwrap_or_default())];
        url(&format!("/projects/{}{page}", self.project), &[pairs, &branch].concat())
    }

    /// The same, at the commit being looked at.
    pub fn pinned(&self, page: &str, pairs: &[(&str, &str)]) -> String {
        let field = match page {
            "/compare" => "head",
            "/trend" => "until",
            _ => "commit",
        };
        self.page(page, &[pairs, &[(field, self.commit.as_deref().unwrap_or_default())]].concat())
    }

    pub fn tabs(&self) -> [(&'static str, String); 5] {
        let pages = [
            ("Overview", ""),
            ("Library", "/library"),
            ("Trends", "/kernels"),
            ("Commits", "/commits"),
            ("Compare", "/compare"),
        ];
        pages.map(|(label, page)| (label, self.pinned(page, &[])))
    }

    /// The pages before and after one of a history, which is paged by `field`. `trail` has the cursors of the newer pages.
    pub fn neighbours(
        &self,
        page: &str,
        pairs: &[(&str, &str)],
        (field, cursor): (&str, Option<&str>),
        trail: &str,
        next: Option<&str>,
    ) -> [Option<String>; 2] {
        /// Further back than this, Newer leads to the newest.
        const LONGEST_TRAIL: usize = 1500;
        let link = |cursor: &str, trail: &str| {
            self.page(page, &[pairs, &[(field, cursor), ("trail", trail)]].concat())
        };
        let (newer, rest) = trail.split_once(',').unwrap_or((trail, ""));
        let longer = Vec::from_iter(
            [cursor.unwrap_or_default(), trail]
                .into_iter()
                .filter(|part| (1..LONGEST_TRAIL).contains(&part.len())),
        );
        [cursor.map(|_| link(newer, rest)), next.map(|next| link(next, &longer.join(",")))]
    }

    pub fn commit(&self, commit: &str) -> String {
        self.page("", &[("commit", commit)])
    }

    pub fn trend(&self, id: &KernelId) -> String {
        self.pinned("/trend", &id.pairs())
    }

    /// With an empty base, the head's baseline.
    pub fn compare(&self, base: &str, head: &str) -> String {
        self.page("/compare", &[("base", base), ("head", head)])
    }

    pub fn kernel(&self, commit: &str, id: &KernelId, more: &[(&str, &str)]) -> String {
        self.page(&format!("/commits/{commit}/kernel"), &[&id.pairs(), more].concat())
    }

    /// One of the API's routes for a stored kernel.
    pub fn api(&self, route: &str, commit: &str, id: &KernelId, more: &[(&str, &str)]) -> String {
        let path = format!("/v1/projects/{}/commits/{commit}/{route}", self.project);
        url(&path, &[&id.pairs(), more].concat())
    }

    /// The API's comparison of a commit with its baseline, without rows.
    pub fn verdict(&self, commit: &str) -> String {
        url(&format!("/v1/projects/{}/compare", self.project), &[("head", commit), ("limit", "0")])
    }
}
