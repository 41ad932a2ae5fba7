//! The seam between a worker's dealings with the server and its measuring.

use tune_core::Result;
use tune_runner::{Harness, Reply, Request};

/// What carries out a worker's jobs.
pub trait Perform {
    fn perform(&mut self, harness: &Harness, request: &Request) -> Result<Reply>;

    /// No job has come for a while.
    fn rest(&mut self) {}
}
