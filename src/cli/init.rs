//! `wavegauge init`: a policy and a CI workflow for the repository that we are in.

use std::path::Path;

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
    /// The folder or file that it puts them in.
    #[arg(long, value_name = "PATH", default_value = EXAMPLE_KERNELS)]
    kernels: String,
    /// Need no service: keep the default branch's build as a CI artifact, and compare with that.
    #[arg(long)]
    no_server: bool,
    /// For GitHub: take pull requests from forks, with a second workflow that alone has the secrets.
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
const EXAMPLE_BRANCH: &str = "main";

const WORKFLOW: &str = ".github/workflows/wavegauge.yml";
const GITLAB_JOB: &str = ".gitlab/wavegauge.yml";

macro_rules! example {
    ($name:literal) => {
        include_str!(concat!("../../examples/ci/", $name))
    };
}

pub fn run(arguments: Arguments) -> Outcome {
    let repository = Repository::current()?;
    let is_gitlab =
        repository.root.join(".gitlab-ci.yml").exists() || repository.origin.contains("gitlab");
    let ci = arguments.ci.unwrap_or(if is_gitlab { Ci::Gitlab } else { Ci::Github });
    let mut wanted = match (ci, arguments.no_server, arguments.forks) {
        (Ci::Github, true, _) => vec![(WORKFLOW, example!("github-no-server.yml"))],
        (Ci::Github, _, true) => vec![
            (WORKFLOW, example!("github-forks-build.yml")),
            (".github/workflows/wavegauge-report.yml", example!("github-forks-report.yml")),
        ],
        (Ci::Github, ..) => vec![(WORKFLOW, example!("github-actions.yml"))],
        (Ci::Gitlab, _, true) => {
            return Err(Failure::bad_input(
                "GitLab runs a fork's pipeline in the fork, with none of your secrets: use --no-server",
            ));
        }
        (Ci::Gitlab, true, _) => vec![(GITLAB_JOB, example!("gitlab-no-server.yml"))],
        (Ci::Gitlab, ..) => vec![(GITLAB_JOB, example!("gitlab-ci.yml"))],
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
        (EXAMPLE_BRANCH, &repository.default_branch),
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
    let mut settings = vec!["the variable WAVEGAUGE_WHEEL, which says what pip installs"];
    if !arguments.no_server {
        settings.extend([
            "the variable WAVEGAUGE_URL",
            "the secret WAVEGAUGE_TOKEN, from `wavegauge token create`",
        ]);
    }
    if let Ci::Gitlab = ci {
        settings.push("the secret GITLAB_TOKEN, with the api scope, for the comment");
        said += &format!("Add `include: {GITLAB_JOB}` to .gitlab-ci.yml.\n");
    }
    files::print(&format!(
        "{said}In the repository's settings, set:\n- {}\n",
        settings.join("\n- ")
    ))?;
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
