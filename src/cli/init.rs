//! `wavegauge init`: a policy and a CI workflow for the repository that we are in.

use std::path::{Component, Path};

use super::files::{self, in_file};
use super::{Failure, Outcome, Status};
use crate::client::Repository;

#[derive(clap::Args)]
pub struct Arguments {
    /// By default, gitlab if the repository has a .gitlab-ci.yml or its origin's URL says so, else github.
    #[arg(long, value_enum)]
    ci: Option<Ci>,
    /// The command that builds the kernels.
    #[arg(long, value_name = "COMMAND", default_value = EXAMPLE_BUILD)]
    build: String,
    /// The folder or file that it puts them in, from the repository's root.
    #[arg(long, value_name = "PATH", default_value = EXAMPLE_KERNELS, value_parser = inside_checkout)]
    kernels: String,
    /// What the workflow has pip install: git+URL@COMMIT, or a wheel's URL. By default, this program's own revision.
    #[arg(long, value_name = "URL", value_parser = pinned)]
    source: Option<String>,
    /// List no settings for a service. Until it has those, the workflow builds the merge base and compares with that.
    #[arg(long)]
    no_server: bool,
    /// For GitHub: post and comment on forks' pull requests too, from a second workflow that alone has the secrets.
    #[arg(long, conflicts_with = "no_server")]
    forks: bool,
    /// Replace files that exist.
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Ci {
    Github,
    Gitlab,
}

/// What the examples have where a repository's own values go.
const EXAMPLE_BUILD: &str = "make kernels";
const EXAMPLE_KERNELS: &str = "build/kernels";
const EXAMPLE_SOURCE: &str =
    "git+https://example.com/wavegauge.git@0123456789abcdef0123456789abcdef01234567";
const EXAMPLE_STAGE: &str = ".post";

const WORKFLOW: &str = ".github/workflows/wavegauge.yml";
const GITLAB_JOB: &str = ".gitlab/wavegauge.yml";

macro_rules! example {
    ($name:literal) => {
        include_str!(concat!("../../examples/ci/", $name))
    };
}

/// The base is built in a checkout of its own, and must not write over the head's kernels.
fn inside_checkout(path: &str) -> Result<String, &'static str> {
    let is_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    match Path::new(path).components().all(is_inside) {
        true => Ok(path.to_owned()),
        false => Err("give a path inside the repository, from its root"),
    }
}

/// The wheel is cached under this name, so the name must always mean the same code.
fn pinned(source: &str) -> Result<String, &'static str> {
    let revision = source.rsplit('@').next().unwrap_or_default();
    let is_commit = revision.len() >= 40 && revision.bytes().all(|it| it.is_ascii_hexdigit());
    match is_commit || !source.starts_with("git+") {
        true => Ok(source.to_owned()),
        false => Err("end it with @ and a commit's whole id"),
    }
}

pub fn run(arguments: Arguments) -> Outcome {
    let repository = Repository::current()?;
    let source = arguments.source.as_deref().unwrap_or(env!("WAVEGAUGE_SOURCE"));
    let has_pipeline = repository.root.join(".gitlab-ci.yml").exists();
    let is_gitlab = has_pipeline || repository.origin.contains("gitlab");
    let ci = arguments.ci.unwrap_or(if is_gitlab { Ci::Gitlab } else { Ci::Github });
    let mut wanted = match (ci, arguments.forks) {
        (Ci::Github, false) => vec![(WORKFLOW, example!("github-actions.yml"))],
        (Ci::Github, true) => vec![
            (WORKFLOW, example!("github-forks-build.yml")),
            (".github/workflows/wavegauge-report.yml", example!("github-forks-report.yml")),
        ],
        (Ci::Gitlab, false) => vec![(GITLAB_JOB, example!("gitlab-ci.yml"))],
        (Ci::Gitlab, true) => {
            return Err(Failure::bad_input(
                "GitLab runs a fork's pipeline in the fork, where the job needs no secret: leave out --forks",
            ));
        }
    };
    wanted.push(("wavegauge.toml", example!("wavegauge.toml")));

    // GitHub evaluates what looks like an expression in a variable's value. GitLab is told not to expand ours.
    let literal = |value: &str| match ci {
        Ci::Github => value.replace("${{", "${{ '${{' }}"),
        Ci::Gitlab => value.to_owned(),
    };
    let values = [
        (EXAMPLE_BUILD, &literal(&arguments.build)),
        (EXAMPLE_KERNELS, &literal(&arguments.kernels)),
        (EXAMPLE_SOURCE, &literal(source)),
        // With no other job, there would be no pipeline to join.
        (EXAMPLE_STAGE, &if has_pipeline { EXAMPLE_STAGE } else { "test" }.to_owned()),
    ];
    let mut said = String::new();
    for (name, example) in wanted {
        let path = repository.root.join(name);
        if path.exists() && !arguments.force {
            said += &format!("Kept {name}, which exists; --force replaces it.\n");
            continue;
        }
        write(&path, &fill(example, &values)).map_err(|error| in_file(&path, error))?;
        said += &format!("Wrote {name}.\n");
    }
    if source.contains("file://") {
        said += &format!(
            "It installs {source}, which no other machine has. For hosted runners, push that \
             revision, and set the workflow's WAVEGAUGE_SOURCE to git+URL@COMMIT.\n"
        );
    }
    let mut settings = Vec::new();
    if !arguments.no_server {
        settings.extend([
            "set the variable WAVEGAUGE_URL",
            "set the secret WAVEGAUGE_TOKEN, from `wavegauge token create`",
        ]);
    }
    match ci {
        Ci::Github => settings.push("require the check \"wavegauge\""),
        Ci::Gitlab => {
            settings.push("set the secret GITLAB_TOKEN, with the api scope, to find a branch's request and comment on it");
            said += &format!("Add `include: {GITLAB_JOB}` to .gitlab-ci.yml.\n");
        }
    }
    files::print(&format!("{said}In the repository's settings:\n- {}\n", settings.join("\n- ")))?;
    Ok(Status::Success)
}

/// The examples quote each value.
fn fill(example: &str, values: &[(&str, &String)]) -> String {
    let line = |line: &str| match values.iter().find(|(old, _)| line.contains(&format!("{old:?}")))
    {
        Some((old, new)) => line.replace(&format!("{old:?}"), &yaml_string(new)),
        None => line.to_owned(),
    };
    example.split_inclusive('\n').map(line).collect()
}

/// A JSON string is a YAML one, but for the characters that YAML forbids or takes for the end of a line.
fn yaml_string(text: &str) -> String {
    let mut string = String::new();
    for c in serde_json::json!(text).to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                string += &format!("\\u{:04x}", u32::from(c));
            }
            _ => string.push(c),
        }
    }
    string
}

fn write(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    std::fs::write(path, text)
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_command_is_written_as_valid_yaml() {
        let command = "make \"main\" 'a: b' #c\\\n\t\u{7f}\u{85}\u{9b}\u{2028}\u{ffff}é".to_owned();
        let workflow =
            super::fill(example!("github-actions.yml"), &[(super::EXAMPLE_BUILD, &command)]);
        let parsed: serde_json::Value = yaml_serde::from_str(&workflow).unwrap();
        assert_eq!(parsed["env"]["BUILD"], command);
    }
}
