//! Which of the unread and excluded files of a commit's runs still stand.
//!
//! They are replaced as a module's result is: by a later run that has something for the same module, and by nothing else.
//! What a file repeated stands until a later run says it again, as a comparison asks only about files that are no module.

use std::collections::{BTreeMap, BTreeSet};

use model::Files;
use serde::{Deserialize, Serialize};

/// What one run's search of a build found, or what a partial commit inherits of one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunFiles {
    pub variant: Option<String>,
    pub files: Files,
    /// None if it is inherited.
    #[serde(skip)]
    pub run: Option<String>,
    /// None unless it is a shard of the commit's present split.
    #[serde(skip)]
    pub shard: Option<String>,
}

/// Where a slot of the commit came from.
pub struct Origin<'a> {
    pub module: &'a str,
    pub variant: Option<&'a str>,
    pub run: Option<&'a str>,
    pub is_inherited: bool,
}

/// `runs` are oldest first. Each keeps what no later one replaced, and its counts if it is its shard's latest.
pub fn standing(runs: &[RunFiles], slots: &[Origin<'_>]) -> Vec<RunFiles> {
    let mut by_module: BTreeMap<&str, Vec<&Origin<'_>>> = BTreeMap::new();
    for slot in slots {
        // An archive stands for the modules below its name.
        let folders = slot.module.match_indices('/').map(|(slash, _)| &slot.module[..slash]);
        for name in folders.chain([slot.module]) {
            by_module.entry(name).or_default().push(slot);
        }
    }
    let mut standing = runs.to_vec();
    for (index, run) in standing.iter_mut().enumerate() {
        let is_rerun = |later: &&RunFiles| {
            later.run.is_some()
                && later.variant == run.variant
                && (run.shard.is_none() || later.shard == run.shard)
        };
        let reruns = Vec::from_iter(runs[index + 1..].iter().filter(is_rerun));
        let relisted = BTreeSet::from_iter(reruns.iter().flat_map(|later| paths(&later.files)));
        let is_replaced = |path: &str, module: &str| {
            let slots = by_module.get(module).into_iter().flatten().copied();
            relisted.contains(path)
                || (module.is_empty() && !reruns.is_empty())
                || is_posted_again(&runs[index], &reruns, slots)
        };
        run.files.unread.retain(|file| !is_replaced(&file.path, &file.module));
        run.files.excluded.retain(|file| !is_replaced(&file.path, &file.module));
        for (module, names) in &mut run.files.repeats {
            for again in reruns.iter().filter_map(|later| later.files.repeats.get(module)) {
                names.retain(|name| !again.contains(name));
            }
        }
        run.files.repeats.retain(|_, names| !names.is_empty());
        if run.shard.is_none() || !reruns.is_empty() {
            let Files { unread, excluded, repeats, .. } = std::mem::take(&mut run.files);
            run.files = Files { unread, excluded, repeats, ..Files::default() };
        }
    }
    standing
}

fn paths(files: &Files) -> impl Iterator<Item = &str> {
    let unread = files.unread.iter().map(|file| file.path.as_str());
    unread.chain(files.excluded.iter().map(|file| file.path.as_str()))
}

/// Whether a module has a newer result, and none left from the run, as one for another target would be.
fn is_posted_again<'a>(
    run: &RunFiles,
    reruns: &[&RunFiles],
    slots: impl Iterator<Item = &'a Origin<'a>>,
) -> bool {
    let mut has_newer = false;
    for slot in slots {
        let (is_own, is_newer) = match run.run.as_deref() {
            Some(id) => {
                (slot.run == Some(id), reruns.iter().any(|it| it.run.as_deref() == slot.run))
            }
            None if slot.variant == run.variant.as_deref() => {
                (slot.is_inherited, !slot.is_inherited)
            }
            None => continue,
        };
        if is_own {
            return false;
        }
        has_newer |= is_newer;
    }
    has_newer
}

#[cfg(test)]
mod tests {
    use model::Unread;

    use super::*;

    fn run(id: &str, variant: Option<&str>, unread: &[&str]) -> RunFiles {
        let file = |name: &&str| Unread {
            path: format!("{name}.so"),
            module: (*name).to_owned(),
            why: String::new(),
        };
        let id = Some(id.to_owned()).filter(|id| id != "inherited");
        RunFiles {
            variant: variant.map(str::to_owned),
            files: Files { read: 1, unread: unread.iter().map(file).collect(), ..Files::default() },
            shard: id.as_ref().map(|_| "all".to_owned()),
            run: id,
        }
    }

    /// The unread modules and the count of files read. Slots are given as their module and their run.
    fn left(runs: &[RunFiles], slots: &[(&str, &str)]) -> String {
        let slots = Vec::from_iter(slots.iter().map(|&(module, run)| Origin {
            module,
            variant: None,
            run: Some(run).filter(|&run| run != "inherited"),
            is_inherited: run == "inherited",
        }));
        let mut all = Files::default();
        for run in standing(runs, &slots) {
            all.add(run.files);
        }
        format!("{}{}", String::from_iter(all.unread.iter().map(|file| &*file.module)), all.read)
    }

    #[test]
    fn a_later_run_replaces_only_what_it_has_something_for() {
        let first = || run("1", None, &["a"]);
        assert_eq!(left(&[first(), run("2", None, &[])], &[("b", "2")]), "a1");
        assert_eq!(left(&[first(), run("2", Some("fast"), &[])], &[("a", "2")]), "a2");
        assert_eq!(left(&[first(), run("2", None, &[])], &[("a", "2")]), "1");
        assert_eq!(left(&[first(), run("2", None, &[])], &[("a/member", "2")]), "1");
        assert_eq!(left(&[first(), run("2", None, &[])], &[("a", "1"), ("a", "2")]), "a1");
        assert_eq!(left(&[first(), run("2", None, &["a"])], &[("a", "2")]), "a1");
    }

    #[test]
    fn what_a_file_repeated_stands_once() {
        let repeating = |id, names: &[&str]| {
            let mut run = run(id, None, &[]);
            run.files.repeats.insert("lib".into(), names.iter().map(|&it| it.into()).collect());
            run
        };
        let runs =
            standing(&[repeating("inherited", &["a.o", "b.o"]), repeating("1", &["a.o"])], &[]);
        let names = Vec::from_iter(runs.iter().flat_map(|run| &run.files.repeats["lib"]));
        assert_eq!(names, ["b.o", "a.o"]);
    }

    #[test]
    fn a_partial_commit_inherits_them_until_it_posts_their_module() {
        let runs = [run("inherited", None, &["a", "b"]), run("1", None, &[])];
        assert_eq!(left(&runs, &[("a", "1"), ("c", "1")]), "b1");
    }
}
