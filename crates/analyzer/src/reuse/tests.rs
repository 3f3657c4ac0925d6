use model::{Options, Report, Rules};

use super::*;
use crate::Versions;

const MODULE: &str = include_str!("module.mir");
const FUNCTIONS: usize = 5;

/// What to replace, by what, how many functions that has compiled again, and whether their report shows it.
const EDITS: [(&str, &str, usize, bool); 20] = [
    // What only moves.
    ("--- |\n", "--- |\n\n\n", 0, true),
    ("line: 17", "line: 27", 0, true),
    ("line: 19", "line: 29", 0, true),
    ("\"sums\"", "\"totals\"", 0, true),
    ("k.cl", "moved.cl", 0, true),
    ("!4", "!40", 0, false),
    ("!7", "!70", 0, false),
    ("#1", "#9", 0, false),
    ("  @tile =", "  %unused = type { i8 }\n  @tile =", 0, true),
    // A function's text, IR and attributes.
    ("V_MOV_B32_e32 5", "V_MOV_B32_e32 6", 1, true),
    ("per-eu\"=\"2", "per-eu\"=\"8", 1, true),
    ("i32 64", "i32 256", 1, true),
    ("global [4 x i8]", "global [0 x i8]", 1, true),
    ("(ptr addrspace(1) %p)", "(ptr addrspace(3) %p)", 1, true),
    ("i64 0, i32 1", "i64 0, i32 0", 1, false),
    ("[4 x i32]", "[8 x i32]", 1, false),
    ("!\"root\"", "!\"other\"", 1, false),
    // Its callees.
    (
        "    SI_RETURN implicit $vgpr0",
        "    $vgpr1 = IMPLICIT_DEF\n    SI_RETURN implicit $vgpr0",
        2,
        true,
    ),
    ("define void @leaf", "define weak void @leaf", 1, true),
    ("ptr @leaf", "ptr @heavy", 1, true),
];

fn analyze(text: &str, options: &Options, forecasts: Option<&Forecasts>) -> Result<Report> {
    Versions::new(forecasts.cloned()).analyze(&[text.as_bytes()], options, &Limits::default())
}

fn warmed() -> (Forecasts, Report) {
    let forecasts = Forecasts::new(1 << 24);
    let report = analyze(MODULE, &Options::default(), Some(&forecasts)).unwrap();
    assert_eq!(forecasts.count(), FUNCTIONS);
    (forecasts, report)
}

fn requests() -> [Options; 5] {
    let none = Options::default;
    [
        Options { target: Some("gfx950".into()), ..none() },
        Options { features: Some("-xnack".into()), ..none() },
        Options { passes: Some("none".into()), ..none() },
        Options { rules: Some(Rules::Llvm22), ..none() },
        Options { reach: true, ..none() },
    ]
}

#[test]
fn an_edit_costs_the_functions_that_depend_on_it_and_gives_the_cold_report() {
    let options = Options::default();
    for (old, new, compiled, shows) in EDITS {
        let (forecasts, before) = warmed();
        assert!(MODULE.contains(old), "{old}");
        let edited = MODULE.replace(old, new);
        let cold = analyze(&edited, &options, None).unwrap();
        assert_eq!(analyze(&edited, &options, Some(&forecasts)).unwrap(), cold, "{new}");
        assert_eq!((forecasts.count() - FUNCTIONS, cold != before), (compiled, shows), "{new}");
    }
}

#[test]
fn no_forecast_serves_another_request() {
    for options in requests() {
        let (forecasts, _) = warmed();
        assert_eq!(analyze(MODULE, &options, Some(&forecasts)), analyze(MODULE, &options, None));
        assert_eq!(forecasts.count(), 2 * FUNCTIONS, "{options:?}");
    }
}

#[test]
fn any_history_of_edits_gives_the_cold_reports() {
    let (forecasts, _) = warmed();
    let mut random = fastrand::Rng::with_seed(31);
    let mut reports = 0;
    for _ in 0..400 {
        let mut text = MODULE.to_owned();
        for _ in 0..random.usize(..4) {
            let (old, new, ..) = random.choice(EDITS).unwrap();
            text = text.replace(old, new);
        }
        // And one that nobody thought of.
        let digits = Vec::from_iter(text.match_indices(|c: char| c.is_ascii_digit()));
        let at = random.choice(digits).unwrap().0;
        text.replace_range(at..=at, &random.u8(..10).to_string());
        let options = random.choice(requests()).filter(|_| random.bool()).unwrap_or_default();
        let cold = analyze(&text, &options, None);
        assert_eq!(analyze(&text, &options, Some(&forecasts)), cold, "{text}");
        reports += usize::from(cold.is_ok());
    }
    assert!(
        reports > 200 && forecasts.count() < reports * FUNCTIONS / 2,
        "{reports} {forecasts:?}"
    );
}

#[test]
fn forecasts_keep_within_their_memory() {
    let forecasts = Forecasts::new(20 * USUAL_BYTES);
    for value in 0..100 {
        let text = MODULE.replace("V_MOV_B32_e32 5", &format!("V_MOV_B32_e32 {value}"));
        analyze(&text, &Options::default(), Some(&forecasts)).unwrap();
    }
    assert!((1..=20).contains(&forecasts.count()), "{forecasts:?}");
}
