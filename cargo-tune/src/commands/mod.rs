//! The commands other than tuning, one to a file.

pub mod bake;
pub mod check;
pub mod completions;
pub mod confirm;
pub mod explain;
pub mod export;
pub mod fleet;
pub mod init;
pub mod list;
pub mod merge;
pub mod prune;
pub mod record;
pub mod refine;
pub mod remeasure;
pub mod replay;
pub mod show;
pub mod worker;
