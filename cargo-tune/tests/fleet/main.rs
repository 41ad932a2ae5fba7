//! The fleet, against a real `nats-server` on loopback.
#![cfg(unix)]

mod commands;
mod faults;
mod probes;
mod processes;
mod security;
mod sharing;
