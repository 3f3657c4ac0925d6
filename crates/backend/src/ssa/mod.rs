//! The passes that run while the function is in SSA form.

pub mod dead_mi;
pub mod early_ifcvt;
pub mod fold_operands;
pub mod machine_cse;
pub mod machine_licm;
pub mod machine_sink;
pub mod merge_m0;
pub mod optimize_phis;
pub mod select_handoff;
pub mod vgpr_live_range;
