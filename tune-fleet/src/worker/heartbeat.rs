//! What a worker does beside measuring: announces itself, renews its claim on its job, and notices being stalled.

use std::time::{Duration, Instant, SystemTime};

use async_nats::jetstream::{AckKind, Message};

use crate::connection::{Connection, Shared, Task};
use crate::messages::{Announcement, HEARTBEAT, encode};
use crate::names;

const TICK: Duration = Duration::from_millis(100);
/// A longer gap between ticks means that the process or its machine was suspended.
const STALL: Duration = Duration::from_millis(1500);

struct HeartbeatState {
    announcement: Announcement,
    job: Option<Message>,
    /// The last tick by both clocks, since the steady one stops while a machine sleeps.
    ticked_at: (Instant, SystemTime),
    was_stalled: bool,
}

impl HeartbeatState {
    fn tick(&mut self) {
        let (steady, wall) = std::mem::replace(&mut self.ticked_at, (Instant::now(), SystemTime::now()));
        self.was_stalled |= steady.elapsed().max(wall.elapsed().unwrap_or_default()) > STALL;
    }
}

pub struct Heartbeat {
    state: Shared<HeartbeatState>,
    _tasks: [Task; 2],
}

impl Heartbeat {
    pub fn start(connection: &Connection, announcement: Announcement) -> Self {
        let (client, subject) = (connection.client.clone(), names::worker(&announcement.greeting.id));
        let ticked_at = (Instant::now(), SystemTime::now());
        let state = Shared::new(HeartbeatState { announcement, job: None, ticked_at, was_stalled: false });
        let (ticked, told) = (state.clone(), state.clone());
        let ticking = connection.spawn(async move {
            loop {
                tokio::time::sleep(TICK).await;
                ticked.get().tick();
            }
        });
        let beating = connection.spawn(async move {
            loop {
                let (announcement, job) = {
                    let state = told.get();
                    (encode(&state.announcement).unwrap_or_default(), state.job.clone())
                };
                // The bucket takes it from the subject, once a client has made that bucket.
                let _ = client.publish(subject.clone(), announcement.into()).await;
                if let Some(job) = job {
                    let _ = job.ack_with(AckKind::Progress).await;
                }
                tokio::time::sleep(HEARTBEAT).await;
            }
        });
        Self { state, _tasks: [ticking, beating] }
    }

    pub fn begin(&self, job: Message) {
        let mut state = self.state.get();
        state.tick();
        (state.job, state.was_stalled, state.announcement.is_busy) = (Some(job), false, true);
    }

    /// Whether the process was suspended since the job began, whose times and timeouts then mean nothing.
    pub fn was_stalled(&self) -> bool {
        let mut state = self.state.get();
        state.tick();
        state.was_stalled
    }

    pub fn end(&self) {
        let mut state = self.state.get();
        (state.job, state.announcement.is_busy) = (None, false);
        state.announcement.jobs_done += 1;
    }
}
