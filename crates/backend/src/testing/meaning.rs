//! Holds passes to the meaning of programs: the interpreter's record before them against its record after.

use formats::mir::parse_function;

use super::{generator, interpreter, optimize};

/// What the random programs are written for.
const TARGET: &str = "gfx90a";
/// Sets of arguments for each program, so that most branches go both ways.
const RUNS: u64 = 3;

/// How the first function of `after` behaves differently from that of `before`.
pub fn difference(before: &str, after: &str) -> Option<String> {
    let (before, after) = (parse_function(before), parse_function(after));
    (0..RUNS).find_map(|seed| {
        interpreter::run(&before, seed).difference(&interpreter::run(&after, seed))
    })
}

/// Runs `programs` random SSA programs through `prepare` (a list of passes, or `none`) and then `passes`, and
/// panics if one changes its meaning. Returns how many `passes` changed, so that a test can tell that it tested.
pub fn check_random_programs(prepare: &str, passes: &str, programs: u64) -> u64 {
    let all = if prepare == "none" { passes.to_owned() } else { format!("{prepare},{passes}") };
    let changes = |seed: &u64| {
        let program = generator::program(*seed);
        check_program(&program, &all) != optimize(&program, TARGET, prepare)
    };
    (0..programs).filter(changes).count() as u64
}

/// The MIR after `passes`. Panics if it means something else.
pub fn check_program(program: &str, passes: &str) -> String {
    let after = optimize(program, TARGET, passes);
    if let Some(difference) = difference(program, &after) {
        panic!("{passes} changed the meaning: {difference}\n{program}\n{after}");
    }
    after
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_programs_are_valid_and_run_to_their_end() {
        for seed in 0..100 {
            let program = generator::program(seed);
            let func = parse_function(&program);
            crate::verify(&func).unwrap_or_else(|error| panic!("{error}\n{program}"));
            let trace = interpreter::run(&func, seed);
            assert_eq!(trace.cut_short, None, "{program}");
            let results = &trace.effects.last().unwrap().inputs;
            assert!(results.iter().all(Option::is_some), "{results:?}\n{program}");
        }
    }

    /// How many of some random programs a wrong rewrite of their text is caught on.
    fn caught(rewrite: impl Fn(&str) -> String) -> usize {
        (0..60)
            .map(generator::program)
            .filter(|program| difference(program, &rewrite(program)).is_some())
            .count()
    }

    #[test]
    fn the_default_pipeline_keeps_meaning() {
        assert_eq!(check_random_programs("none", "default", 100), 100);
    }

    #[test]
    fn broken_transformations_are_caught() {
        assert_eq!(caught(str::to_owned), 0);
        let wrong = [
            ("V_SUBREV_U32_e64", "V_SUB_U32_e64"),
            (".sub2_sub3", ".sub0_sub1"),
            ("S_CBRANCH_SCC0", "S_CBRANCH_SCC1"),
            ("$exec = S_MOV_B64", "$vcc = S_MOV_B64"),
            ("= COPY %", "= COPY killed %"),
        ];
        for (from, to) in wrong {
            assert!(caught(|program| program.replace(from, to)) > 0, "{from} to {to}");
        }
    }

    #[test]
    fn merging_m0_across_a_call_is_caught() {
        // What LLVM did before PR 221963, and only that: the call is all that comes between.
        let merge_across_calls = |program: &str| {
            let (mut held, mut called, mut kept) = ("", false, String::new());
            for line in program.split_inclusive('\n') {
                let sets_m0 = line.contains("$m0 =") || line.contains("SI_INIT_M0");
                if !(called && held == line && !line.contains("COPY")) {
                    kept.push_str(line);
                }
                (held, called) = match line {
                    _ if sets_m0 => (line, false),
                    _ if line.trim_start().starts_with("bb.") => ("", false),
                    _ => (held, called || line.contains("SI_CALL")),
                };
            }
            kept
        };
        assert!(caught(merge_across_calls) > 0);
    }
}
