//! The page for a one-off analysis, with the occupancy calculator.

use std::collections::BTreeMap;

use analyzer::explain;
use askama::Template;
use model::Occupancy;
use target::{OccupancyQuery, Target, TargetDescription};

use super::parts::{self, Gauge};
use super::{Fields, Page, Shell, render};
use crate::service::http::auth::Caller;
use crate::service::http::{Problem, Result};

/// What the calculator shows before anything is typed.
const FIRST_FIGURES: [(&str, &str); 5] = [
    ("target", "gfx942"),
    ("vgprs", "100"),
    ("sgprs", "48"),
    ("lds_bytes", "8192"),
    ("workgroup_size", "256"),
];

const FIGURE_FIELDS: [(&str, &str); 5] = [
    ("vgprs", "VGPRs"),
    ("agprs", "AGPRs"),
    ("sgprs", "SGPRs"),
    ("lds_bytes", "LDS bytes"),
    ("workgroup_size", "Workgroup size"),
];

/// A field, its label, and each value with its text.
type Choices = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const CHOICE_FIELDS: [Choices; 4] = [
    ("wave_size", "Wave size", &[("", "default"), ("32", "32"), ("64", "64")]),
    ("cu_mode", "RDNA mode", &[("", "default"), ("false", "WGP"), ("true", "CU")]),
    ("trap_handler", "Trap handler", &[("", "default"), ("true", "on"), ("false", "off")]),
    ("rules", "Rules", &[("", "default"), ("current", "current"), ("llvm-22", "llvm-22")]),
];

type Typed = BTreeMap<String, String>;

#[derive(Template)]
#[template(path = "analyze.html")]
struct AnalyzePage {
    shell: Shell,
    needs_token: bool,
    targets: Vec<TargetDescription>,
    typed: Typed,
    answer: Result<Answer, String>,
}

struct Answer {
    target: Target,
    occupancy: Occupancy,
    gauge: Gauge,
    caveats: Vec<String>,
    /// As JSON.
    curves: String,
}

impl AnalyzePage {
    fn typed(&self, field: &str) -> &str {
        self.typed.get(field).map_or("", String::as_str)
    }

    fn has(&self, field: &str, value: &str) -> bool {
        self.typed(field) == value
    }
}

/// The fields that the form has. Whatever else a link carries is not ours.
fn own_fields(mut typed: Typed) -> Typed {
    let own = FIGURE_FIELDS
        .iter()
        .map(|it| it.0)
        .chain(CHOICE_FIELDS.iter().map(|it| it.0))
        .chain(["target", "features"]);
    typed.retain(|field, _| own.clone().any(|own| own == field));
    if typed.is_empty() {
        typed.extend(FIRST_FIGURES.map(|(field, value)| (field.to_owned(), value.to_owned())));
    }
    typed
}

fn query(typed: &Typed) -> Result<OccupancyQuery> {
    let mut fields = typed.clone();
    fields.entry("target".to_owned()).or_default();
    for (field, label) in FIGURE_FIELDS {
        let Some(text) = fields.get_mut(field) else { continue };
        // A number field sends 64.0 and 1e3 as they were typed.
        let number =
            text.trim().parse::<f64>().ok().filter(|&number| f64::from(number as u32) == number);
        let fault =
            || Problem::invalid(format!("{label} must be a whole number from 0 to {}", u32::MAX));
        *text = (number.ok_or_else(fault)? as u32).to_string();
    }
    for (field, label, choices) in CHOICE_FIELDS {
        if fields.get(field).is_some_and(|text| choices.iter().all(|(value, _)| value != text)) {
            return Err(Problem::invalid(format!(
                "{label} in the link is none of the choices: choose one"
            )));
        }
    }
    serde_urlencoded::from_str(&serde_urlencoded::to_string(fields).map_err(Problem::internal)?)
        .map_err(Problem::internal)
}

impl Answer {
    fn new(typed: &Typed) -> Result<Self> {
        let query = query(typed)?;
        let occupancy = target::calculate_occupancy(&query)?;
        let waves = Some(occupancy.waves.into());
        let most = occupancy.hardware_waves.into();
        let curves = serde_json::to_string(&explain::calculator_curves(&query)?)
            .map_err(Problem::internal)?;
        let gauge = Gauge { waves, most, basis: String::new(), range: None };
        let target = query.resolve_target()?;
        let caveats = target::occupancy_caveats(target, &occupancy);
        Ok(Self { target, occupancy, gauge, caveats, curves })
    }

    fn next_level(&self) -> Option<String> {
        let level = self.occupancy.next_level?;
        let amounts = [
            level.total_vgprs.map(|most| format!("{most} VGPRs")),
            level.sgprs.map(|most| format!("{most} SGPRs")),
            level.lds_bytes.map(|most| format!("{} of LDS", parts::bytes(Some(most.into())))),
        ];
        let amounts: Vec<String> = amounts.into_iter().flatten().collect();
        Some(format!("{} would give {}.", amounts.join(" and "), level.waves?))
    }
}

pub async fn show_form(caller: Caller, Fields(typed): Fields<Typed>) -> Page {
    let typed = own_fields(typed);
    // The field offers the processors, so the command that lists them is of no use here.
    let in_words = |problem: Problem| {
        parts::sentence(problem.detail.split(" (`wavegauge ").next().unwrap_or_default())
    };
    render(AnalyzePage {
        shell: Shell::site("Analyse", "Analyse"),
        needs_token: caller.require_token().is_err(),
        targets: target::targets(),
        answer: Answer::new(&typed).map_err(in_words),
        typed,
    })
}
