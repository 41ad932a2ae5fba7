//! Measuring on other machines. A NATS server with JetStream holds the queues, the files and the list of workers.
//!
//! A worker runs a job at most once, and says so if it is handed one that another has had. The client alone decides
//! what is sent again, and what a lost worker means. Internal to `autotune`: any release may change it.

mod client;
mod connection;
mod credentials;
mod messages;
mod names;
mod server;
mod worker;

pub use client::{AlikeWorkers, Backlog, ClientOptions, Fleet, Remote};
pub use connection::DEFAULT_SERVER;
pub use messages::{Announcement, Hardware};
pub use server::start_server;
pub use worker::{Perform, Worker, WorkerOptions, work};
