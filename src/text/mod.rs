//! The analyzer's answers for a person to read. The command line and the API's `format=text` share them.

pub mod advise;
pub mod blame;
pub mod diff;
pub mod explain;
pub mod survey;
pub mod table;
