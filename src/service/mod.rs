//! The service: its database, its workers and its HTTP interface.
//!
//! `store` holds the SQL, and `postgres` runs a server for it when the operator names none.
//! `jobs` and `http` both work through `store`.

pub mod comparison;
mod history;
pub mod http;
pub mod jobs;
mod metrics;
pub mod postgres;
pub mod store;
pub mod upgrade;
