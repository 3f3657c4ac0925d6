//! Rows by template, so that hundreds of instances read as the few templates that they are.

use std::collections::BTreeMap;

use model::template_of;
use serde::Serialize;

use super::{Cause, KernelStatus, Row, words};

/// The instances of one template that fared alike on one target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[schema(as = ComparisonGroup)]
pub struct Group {
    /// The demangled name without its template arguments.
    pub template: String,
    pub target: String,
    pub variant: Option<String>,
    pub status: KernelStatus,
    /// Those of any of its kernels.
    pub causes: Vec<Cause>,
    pub kernels: u32,
    /// The symbol of the one that fared worst.
    pub worst: String,
    /// What changed in that one, in words.
    pub changes: String,
}

/// In the order of their worst rows. Kernels that are as they were are left out.
pub fn groups(rows: &[Row]) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut places = BTreeMap::new();
    for row in rows.iter().filter(|row| words::is_news(row)) {
        let template = template_of(&row.latest().display_name);
        let place = *places
            .entry((template.clone(), &row.target, &row.variant, row.status))
            .or_insert(groups.len());
        if place == groups.len() {
            groups.push(Group {
                template,
                target: row.target.clone(),
                variant: row.variant.clone(),
                status: row.status,
                causes: Vec::new(),
                kernels: 0,
                worst: row.name.clone(),
                changes: words::changes(row),
            });
        }
        let group = &mut groups[place];
        group.kernels += 1;
        group.causes.extend(&row.causes);
        group.causes.sort_unstable();
        group.causes.dedup();
    }
    groups
}
