//! The manual holds together: links lead somewhere, and the README lists every page.

use std::path::{Path, PathBuf};

use crate::support::repository;

fn files(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(repository(folder)).into_iter();
    entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file())
}

fn pages(folder: &str) -> impl Iterator<Item = PathBuf> {
    files(folder).filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

/// A page's lines, without its blocks of code.
fn prose(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    text.split("\n```").step_by(2).flat_map(str::lines).map(str::to_owned).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &String| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    prose(page).iter().filter(|line| line.starts_with('#')).map(anchor).collect()
}

fn relative_links(page: &Path) -> Vec<String> {
    let text = prose(page).join("\n");
    let targets = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
    targets.filter(|target| !target.contains("://")).map(str::to_owned).collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor))
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let readme = repository("README.md");
    assert!(resolves(&readme, "docs/limits.md#requests") && resolves(&readme, "#manual"));
    assert!(!resolves(&readme, "docs/limits.md#nowhere") && !resolves(&readme, "nowhere.md"));

    let mut broken = Vec::new();
    for page in pages("docs").chain(pages("examples")).chain([readme]) {
        let links = relative_links(&page).into_iter().filter(|link| !resolves(&page, link));
        broken.extend(links.map(|link| format!("{}: {link}", page.display())));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let linked: Vec<PathBuf> =
        relative_links(&repository("README.md")).iter().map(|link| repository(link)).collect();
    let unlisted: Vec<PathBuf> = pages("docs").filter(|page| !linked.contains(page)).collect();
    assert!(unlisted.is_empty(), "{unlisted:#?}");
}

#[test]
fn the_pages_that_the_code_names_exist() {
    for file in ["src", "crates", "benches", "tools", "examples/ci"].into_iter().flat_map(files) {
        let Ok(text) = std::fs::read_to_string(&file) else { continue };
        let words = text.split(|c: char| !c.is_alphanumeric() && !"/-.".contains(c));
        for word in words.map(|word| word.trim_end_matches('.')) {
            let is_page = word.starts_with("docs/") && word.ends_with(".md");
            assert!(!is_page || repository(word).exists(), "{}: {word}", file.display());
        }
    }
}
