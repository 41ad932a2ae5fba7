//! The tuner's end: finds the workers of a key, and makes an executor of them.

mod dispatch;
mod live_workers;
mod losses;
mod mailbox;
mod options;
mod pending_job;
mod priority;
mod remote;
mod streams;
mod uploads;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::thread::sleep;
use std::time::Instant;

use futures_util::TryStreamExt;
use tune_core::{Error, Result, printable};

use self::live_workers::LiveWorkers;
pub use self::options::ClientOptions;
pub use self::remote::Remote;
use crate::connection::{Connection, RETRY_PAUSE};
use crate::messages::{Announcement, HEARTBEAT, Hardware, SILENCE, VERSION};
use crate::names;

pub struct Fleet {
    live_workers: LiveWorkers,
    connection: Connection,
}

/// The workers of one key that are alike.
#[derive(Clone)]
pub struct AlikeWorkers {
    fleet: Rc<Fleet>,
    pub key: String,
    pub queue: String,
    pub workers: usize,
    /// Their hardware, with the fewest cores and the least memory that any of them has.
    pub hardware: Hardware,
}

/// The jobs of one queue.
pub struct Backlog {
    pub queue: String,
    pub waiting: u64,
    pub running: usize,
}

impl Fleet {
    pub fn connect(server: &str) -> Result<Rc<Self>> {
        let connection = Connection::open(server)?;
        let failed = |cause| connection.error("set up the fleet's streams", cause);
        let is_new = connection.wait(streams::ensure(&connection.jetstream)).map_err(failed)?;
        let live_workers = LiveWorkers::read(&connection).map_err(failed)?;
        if is_new {
            sleep(HEARTBEAT + RETRY_PAUSE);
        }
        Ok(Rc::new(Self { live_workers, connection }))
    }

    pub fn workers(&self) -> Vec<Announcement> {
        let mut workers = self.live_workers.all(SILENCE);
        workers.sort_by_key(|it| (it.greeting.key.clone(), it.greeting.name.clone()));
        workers
    }

    pub fn backlogs(&self) -> Result<Vec<Backlog>> {
        let listed = self.connection.briefly(async {
            let consumers = self.connection.jetstream.get_stream(names::JOBS).await?.consumers();
            let backlogs =
                consumers.map_ok(|it| Backlog { queue: it.name, waiting: it.num_pending, running: it.num_ack_pending });
            Ok(backlogs.try_collect().await?)
        });
        listed.map_err(|cause| self.connection.error("list the queues", cause))
    }

    /// One group for each machine that records tell apart, the largest first. `warn` hears of the workers left out.
    pub fn groups(self: &Rc<Self>, key: &str, warn: &dyn Fn(String)) -> Result<Vec<AlikeWorkers>> {
        names::check_key(key)?;
        let (start, of_key) = (Instant::now(), || self.workers().into_iter().filter(|it| it.greeting.key == key));
        // A worker may have been started a moment ago.
        while of_key().all(|it| it.hardware.is_none()) && start.elapsed() < 3 * HEARTBEAT {
            sleep(RETRY_PAUSE / 5);
        }
        let (mut groups, mut outdated) = (BTreeMap::<_, AlikeWorkers>::new(), Vec::new());
        for worker in of_key() {
            let Some((queue, hardware)) = worker.queue().zip(worker.hardware) else {
                let (name, version) = (printable(&worker.greeting.name), printable(&worker.greeting.version));
                outdated
                    .push(format!("the worker {name} is of release {version}, not {VERSION}; install {VERSION} there"));
                continue;
            };
            let (cores, memory, extension) =
                (hardware.host.cores, hardware.host.memory, hardware.host.extension.clone());
            let new =
                AlikeWorkers { fleet: self.clone(), key: key.to_owned(), queue: queue.clone(), workers: 0, hardware };
            let AlikeWorkers { workers, hardware: Hardware { host, .. }, .. } = groups.entry(queue).or_insert(new);
            (*workers, host.cores, host.memory) = (*workers + 1, host.cores.min(cores), host.memory.min(memory));
            host.extension.take_if(|own| extension.as_ref() != Some(own));
        }
        if groups.is_empty() {
            return Err(outdated.first().map_or_else(|| self.no_worker(key), Error::new));
        }
        outdated.into_iter().for_each(warn);
        let (mut groups, mut named) = (Vec::from_iter(groups.into_values()), BTreeSet::new());
        groups.sort_by_key(|group| Reverse(group.workers));
        groups.retain(|AlikeWorkers { hardware: Hardware { target, host, cpu, gpu, .. }, .. }| {
            let is_first = named.insert((target.clone(), host.machine.clone(), gpu.clone().ok().map(|it| it.model)));
            if !is_first {
                let (cpu, machine) = (printable(cpu), printable(&host.machine));
                warn(format!(
                    "the workers of `{key}` with the CPU {cpu} are left out, since records would call them `{machine}` \
                     like others of that key; give them a key of their own"
                ));
            }
            is_first
        });
        Ok(groups)
    }

    fn no_worker(&self, key: &str) -> Error {
        let keys: BTreeSet<_> = self.workers().iter().map(|it| format!("`{}`", printable(&it.greeting.key))).collect();
        let others =
            if keys.is_empty() { String::new() } else { format!(", only {}", Vec::from_iter(keys).join(", ")) };
        let server = &self.connection.server;
        Error::new(format!(
            "no worker at {server} has the key `{key}`{others}; start one with `cargo tune worker --server {server} --key {key}`"
        ))
    }
}
