//! The fleet, against a real `nats-server` on loopback.
#![cfg(unix)]

#[cfg(target_os = "linux")]
mod apple;
mod commands;
mod faults;
#[cfg(target_os = "linux")]
mod network;
mod probes;
mod processes;
mod security;
mod sharing;
