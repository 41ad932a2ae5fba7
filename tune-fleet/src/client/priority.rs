//! Clients that have jobs out tell each other their priority. A lower one then sends only to workers that are idle.

use std::time::{Duration, Instant};

use futures_util::StreamExt;

use crate::connection::{Cause, Connection, Shared, Task};
use crate::messages::decode;
use crate::names;

const INTERVAL: Duration = Duration::from_millis(100);
/// How long a higher priority is remembered, which spans the gaps between a client's jobs.
const MEMORY: Duration = Duration::from_secs(1);

pub struct Priority {
    pub has_jobs: Shared<bool>,
    outranked_at: Shared<Option<Instant>>,
    _tasks: [Task; 2],
}

impl Priority {
    pub fn declare(connection: &Connection, queue: &str, priority: i64) -> Result<Self, Cause> {
        let (has_jobs, outranked_at, subject) = (Shared::default(), Shared::default(), names::demand(queue));
        let (mut demands, latest) =
            (connection.wait(connection.client.subscribe(subject.clone()))?, outranked_at.clone());
        let listening = connection.spawn(async move {
            while let Some(message) = demands.next().await {
                if decode(&message.payload).is_some_and(|other: i64| other > priority) {
                    *latest.get() = Some(Instant::now());
                }
            }
        });
        let (client, is_wanted) = (connection.client.clone(), has_jobs.clone());
        let telling = connection.spawn(async move {
            loop {
                if *is_wanted.get() {
                    let _ = client.publish(subject.clone(), priority.to_string().into()).await;
                }
                tokio::time::sleep(INTERVAL).await;
            }
        });
        Ok(Self { has_jobs, outranked_at, _tasks: [listening, telling] })
    }

    pub fn is_outranked(&self) -> bool {
        self.outranked_at.get().is_some_and(|at| at.elapsed() < MEMORY)
    }
}
