//! Where workers' reports wait for one client. It is the same in the next run, which finds what this one left.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};

use async_nats::jetstream::{Context, Message};
use async_nats::{Client, Subscriber};
use futures_util::StreamExt;
use tune_core::digest;

use super::streams;
use crate::connection::{Cause, Connection, Task};
use crate::messages::{HEARTBEAT, Report, RunningVariant, decode};
use crate::names;

const REPORTS_PER_PULL: usize = 4096;

pub enum Mail {
    /// The server keeps it, and sends it again, until the message is acknowledged.
    Report(Box<(Report, Message)>),
    Running(RunningVariant),
}

pub struct Mailbox {
    pub name: String,
    pub mail: Receiver<Mail>,
    /// How many reports were there already.
    pub left_behind: u64,
    _tasks: [Task; 3],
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
        let (client, jetstream, inbox) = (&connection.client, &connection.jetstream, connection.client.new_inbox());
        let reports = connection.wait(client.subscribe(inbox.clone()))?;
        let reports = connection.spawn(forward(reports, jetstream.clone(), sender.clone()));
        let asking = connection.spawn(ask_for_ever(client.clone(), jetstream.clone(), name.clone(), inbox));
        let progress = connection.spawn(async move {
            while let Some(message) = running.next().await {
                if let Some(running) = decode(&message.payload) {
                    let _ = sender.send(Mail::Running(running));
                }
            }
        });
        Ok(Self { name, mail, left_behind, _tasks: [reports, asking, progress], _claim: claim })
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

/// Keeps a request for reports standing. They overlap, since a server may let one lapse without a word.
async fn ask_for_ever(client: Client, jetstream: Context, name: String, inbox: String) {
    let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{}.{name}", names::REPORTS);
    let request =
        serde_json::json!({ "batch": REPORTS_PER_PULL, "expires": 2 * HEARTBEAT.as_nanos() as u64 }).to_string();
    loop {
        let _ = client.publish_with_reply(subject.clone(), inbox.clone(), request.clone().into()).await;
        tokio::time::sleep(HEARTBEAT).await;
        // The server may have come back with an empty store.
        if streams::consumer(&jetstream, names::REPORTS, &name, names::reports(&name)).await.is_err() {
            let _ = streams::ensure(&jetstream).await;
        }
    }
}

async fn forward(mut reports: Subscriber, context: Context, sender: Sender<Mail>) {
    while let Some(message) = reports.next().await {
        let message = Message { message, context: context.clone() };
        match decode(&message.payload) {
            Some(report) => drop(sender.send(Mail::Report(Box::new((report, message))))),
            None if message.status.is_none() => drop(message.ack().await),
            None => {}
        }
    }
}
