//! Where workers' reports wait for one client. It is the same in the next run, which finds what this one left.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use async_nats::jetstream::{Context, Message};
use futures_util::StreamExt;
use tune_core::digest;

use super::streams;
use crate::connection::{Cause, Connection, RETRY_PAUSE, Task};
use crate::messages::{HEARTBEAT, Report, Running, decode};
use crate::names;

const REPORTS_PER_PULL: usize = 256;

pub enum Mail {
    /// The server keeps it, and sends it again, until the message is acknowledged.
    Report(Box<(Report, Message)>),
    Running(Running),
}

pub struct Mailbox {
    pub name: String,
    pub mail: Receiver<Mail>,
    /// How many reports were there already.
    pub left_behind: u64,
    _tasks: [Task; 2],
    _claim: Option<File>,
}

impl Mailbox {
    pub fn open(connection: &Connection, folder: &Path, queue: &str) -> Result<Self, Cause> {
        let (claim, token) = claim(folder, queue).unzip();
        // A folder that was copied to another machine must not lead there to this mailbox.
        let name = digest(&format!("{:?} {}", hostname::get().ok(), token.unwrap_or_else(new_token)));
        let (sender, mail) = mpsc::channel();
        let (left_behind, mut running) = connection.briefly(async {
            // What an earlier run took and did not acknowledge would come only after a wait.
            let _ = connection.jetstream.delete_consumer_from_stream(&name, names::REPORTS).await;
            let consumer =
                streams::consumer(&connection.jetstream, names::REPORTS, &name, names::reports(&name)).await?;
            Ok((consumer.cached_info().num_pending, connection.client.subscribe(names::running(&name)).await?))
        })?;
        let reports = connection.spawn(fetch_for_ever(connection.jetstream.clone(), name.clone(), sender.clone()));
        let progress = connection.spawn(async move {
            while let Some(message) = running.next().await {
                decode(&message.payload).map(|running| sender.send(Mail::Running(running)));
            }
        });
        Ok(Self { name, mail, left_behind, _tasks: [reports, progress], _claim: claim })
    }
}

fn new_token() -> String {
    format!("{:032x}", fastrand::u128(..))
}

/// The token in a file of `folder`, unless that cannot be written or another run is using it.
fn claim(folder: &Path, queue: &str) -> Option<(File, String)> {
    fs::create_dir_all(folder).ok()?;
    let mut file = File::options().read(true).append(true).create(true).open(folder.join(queue)).ok()?;
    let mut token = String::new();
    file.try_lock().ok()?;
    if file.read_to_string(&mut token).ok()? == 0 {
        token = new_token();
        file.write_all(token.as_bytes()).ok()?;
    }
    Some((file, token))
}

async fn fetch_for_ever(jetstream: Context, name: String, sender: Sender<Mail>) {
    loop {
        let _ = fetch_until_fault(&jetstream, &name, &sender).await;
        tokio::time::sleep(RETRY_PAUSE).await;
        // The server may have come back with an empty store.
        let _ = streams::ensure(&jetstream).await;
    }
}

async fn fetch_until_fault(jetstream: &Context, name: &str, sender: &Sender<Mail>) -> Result<(), Cause> {
    const EXPIRY: Duration = HEARTBEAT;
    let consumer = streams::consumer(jetstream, names::REPORTS, name, names::reports(name)).await?;
    loop {
        let mut pull = consumer.batch().max_messages(REPORTS_PER_PULL).expires(EXPIRY).messages().await?;
        while let Some(message) = tokio::time::timeout(2 * EXPIRY, pull.next()).await? {
            let message = message?;
            match decode(&message.payload) {
                Some(report) => sender.send(Mail::Report(Box::new((report, message))))?,
                None => message.ack().await?,
            }
        }
    }
}
