//! The passes that run once registers are allocated.

pub mod branch_folder;
pub mod post_ra_pseudos;
