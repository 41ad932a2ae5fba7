//! Which workers are alive. The bucket tells at first, and their heartbeats from then on.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::StreamExt;

use crate::connection::{Cause, Connection, Shared, Task};
use crate::messages::Announcement;
use crate::names;

struct LastHeartbeat {
    at: Instant,
    queue: Option<String>,
    worker: Announcement,
}

pub struct LiveWorkers {
    heard: Shared<BTreeMap<String, LastHeartbeat>>,
    _listening: Task,
}

fn note(heard: &Shared<BTreeMap<String, LastHeartbeat>>, payload: &[u8]) {
    if let Some(worker) = Announcement::decode(payload) {
        heard
            .get()
            .insert(worker.greeting.id.clone(), LastHeartbeat { at: Instant::now(), queue: worker.queue(), worker });
    }
}

impl LiveWorkers {
    pub fn read(connection: &Connection) -> Result<Self, Cause> {
        let heard = Shared::default();
        let (mut beats, later) = (connection.wait(connection.client.subscribe(names::worker(">")))?, heard.clone());
        let listening = connection.spawn(async move {
            while let Some(message) = beats.next().await {
                note(&later, &message.payload);
            }
        });
        connection.briefly(async {
            let bucket = connection.jetstream.get_key_value(names::WORKERS).await?;
            // An entry that expires meanwhile could leave the listing waiting for its end.
            let mut keys = bucket.keys().await?.take_until(Box::pin(tokio::time::sleep(crate::messages::HEARTBEAT)));
            while let Some(key) = keys.next().await {
                if let Some(entry) = bucket.get(key?).await? {
                    note(&heard, &entry);
                }
            }
            Ok(())
        })?;
        Ok(Self { heard, _listening: listening })
    }

    /// The workers that were heard within `time`.
    pub fn all(&self, time: Duration) -> Vec<Announcement> {
        self.heard.get().values().filter(|it| it.at.elapsed() < time).map(|it| it.worker.clone()).collect()
    }

    /// The ids of the workers of `queue` that were heard within `time`.
    pub fn of_queue(&self, queue: &str, time: Duration) -> Vec<String> {
        let serves = |it: &LastHeartbeat| it.at.elapsed() < time && it.queue.as_deref() == Some(queue);
        self.heard.get().iter().filter(|(_, it)| serves(it)).map(|(id, _)| id.clone()).collect()
    }
}
