//! Every help text, as `tests/it/help.txt` has it. `UPDATE_HELP=1` writes that file anew.

use crate::support::{repository, run, wavegauge};

/// The help of a command, then that of each of its subcommands.
fn help(command: &[&str]) -> String {
    let own = run(wavegauge().env_clear().args(command).arg("--help")).ok();
    let mut all = format!("$ {} --help\n{own}\n", [&["wavegauge"], command].concat().join(" "));
    let listed = own.lines().skip_while(|line| *line != "Commands:").skip(1);
    for line in listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   ")) {
        let name = line.split_whitespace().next().unwrap();
        if name != "help" {
            all += &help(&[command, &[name]].concat());
        }
    }
    all
}

#[test]
fn every_help_text_is_as_it_was_reviewed() {
    let (path, found) = (repository("tests/it/help.txt"), help(&[]));
    if std::env::var_os("UPDATE_HELP").is_some() {
        std::fs::write(&path, &found).unwrap();
    }
    let expected = std::fs::read_to_string(path).unwrap();
    let difference =
        found.lines().zip(expected.lines()).find(|(found, expected)| found != expected);
    assert!(found == expected, "{difference:#?}\nIf that is meant, run with UPDATE_HELP=1.");
}
