//! Sends jobs as the workers have room, takes in the reports, and sends again what was lost.
//!
//! Of a job that is delivered twice, the first result counts. A few more jobs are kept out than there are workers. A
//! report is acknowledged only after its trials are logged.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::Info;
use async_nats::jetstream::message::PublishMessage;
use tune_core::{Error, Lineup, Result, printable};
use tune_runner::{Harness, Reply, Request};

use super::losses::LostWorkers;
use super::mailbox::{Mail, Mailbox};
use super::options::ClientOptions;
use super::pending_job::{PendingJob, completed};
use super::priority::Priority;
use super::uploads::Uploads;
use super::{AlikeWorkers, streams};
use crate::connection::{Cause, Connection, REQUEST_TIMEOUT};
use crate::messages::{Answer, HEARTBEAT, Job, JobId, JobLabel, Report, SILENCE, encode};
use crate::names;

/// The longest that one step waits for mail.
const STEP: Duration = Duration::from_millis(50);
/// Without a worker or the server for this long, the run ends.
const MAX_ABSENCE: Duration = Duration::from_secs(12);
const MAX_FAILED_ATTEMPTS: u32 = 12;
const MAX_UNANSWERED_ATTEMPTS: u32 = 3;

/// A reply, which the server keeps until it is acknowledged.
pub struct ArrivedReply {
    pub label: JobLabel,
    pub reply: Reply,
    /// The id of the worker that measured.
    pub worker: String,
    pub message: Message,
}

pub struct Dispatcher {
    mailbox: Mailbox,
    priority: Priority,
    uploads: Uploads,
    losses: LostWorkers,
    inputs: Vec<(PathBuf, String)>,
    next: JobId,
    pub pending_jobs: BTreeMap<u64, PendingJob>,
    pub arrivals: Vec<ArrivedReply>,
    /// The run and pending job of every reply so far.
    answered: BTreeSet<(u64, u64)>,
    /// Why each of these workers cannot measure for this client, by id.
    unable: BTreeMap<String, String>,
    /// Since when jobs cannot be sent, and since when none has been in the queue.
    failing_since: Option<Instant>,
    empty_since: Option<Instant>,
    inspected_at: Instant,
    /// How long all its jobs were held back for other clients.
    pub yielded: Duration,
    pub warnings: Vec<String>,
    /// The last field to be dropped, since the tasks above run on its connection.
    group: AlikeWorkers,
}

impl Dispatcher {
    pub fn open(group: &AlikeWorkers, options: &ClientOptions<'_>) -> Result<Self> {
        let (connection, mut uploads) = (&group.fleet.connection, Uploads::default());
        let failed = |cause| connection.error("set up the queue", cause);
        let input = |path: &PathBuf| Ok((path.clone(), uploads.name(&options.package.join(path))?));
        let mut dispatcher = Self {
            inputs: options.inputs.iter().map(input).collect::<Result<_>>()?,
            mailbox: Mailbox::open(connection, options.folder, &group.queue).map_err(failed)?,
            priority: Priority::declare(connection, &group.queue, options.priority).map_err(failed)?,
            uploads,
            losses: LostWorkers::read(options.folder.join("losses")),
            // JSON's numbers are exact only so far.
            next: JobId { run: fastrand::u64(..1 << 53), pending_job: 0, attempt: 0 },
            pending_jobs: BTreeMap::new(),
            arrivals: Vec::new(),
            answered: BTreeSet::new(),
            unable: BTreeMap::new(),
            failing_since: None,
            empty_since: None,
            inspected_at: Instant::now(),
            yielded: Duration::ZERO,
            warnings: Vec::new(),
            group: group.clone(),
        };
        dispatcher.queue_info().map_err(failed)?;
        for _ in 0..dispatcher.mailbox.left_behind {
            let Ok(mail) = dispatcher.mailbox.mail.recv_timeout(REQUEST_TIMEOUT) else { break };
            dispatcher.read(mail)?;
        }
        Ok(dispatcher)
    }

    fn connection(&self) -> &Connection {
        &self.group.fleet.connection
    }

    pub fn is_own(&self, label: &JobLabel) -> bool {
        label.id.run == self.next.run
    }

    pub fn acknowledge(&self, message: &Message) {
        // If that is lost, the report comes again and is known.
        let _ = self.connection().briefly(message.ack());
    }

    /// Returns the pending job's number.
    pub fn add(&mut self, harness: Harness, request: Request, search: String, lineup: Option<Lineup>) -> Result<u64> {
        self.next.pending_job += 1;
        self.pending_jobs.insert(self.next.pending_job, PendingJob::new(self.next, harness, request, search, lineup));
        self.send_held().map(|()| self.next.pending_job)
    }

    fn workers_heard_within(&self, time: Duration) -> Vec<String> {
        self.group.fleet.live_workers.of_queue(&self.group.queue, time)
    }

    pub fn workers(&self) -> usize {
        self.workers_heard_within(SILENCE).iter().filter(|id| !self.unable.contains_key(*id)).count()
    }

    /// One job for each worker, and a few that wait, so that none of them waits for the client.
    pub fn window(&self) -> usize {
        let workers = self.workers();
        (workers + workers.div_ceil(4)).max(1)
    }

    /// Does all that is due. If it `waits`, it does so for one piece of mail, briefly.
    pub fn step(&mut self, waits: bool) -> Result<()> {
        let (start, is_held_back) = (Instant::now(), self.pending_jobs.values().all(|it| it.sent_at.is_none()));
        let mut mail = self.mailbox.mail.recv_timeout(if waits { STEP } else { Duration::ZERO }).ok();
        if is_held_back && self.priority.is_outranked() {
            self.yielded += start.elapsed();
        }
        while let Some(piece) = mail {
            self.read(piece)?;
            mail = self.mailbox.mail.try_recv().ok();
        }
        if !self.pending_jobs.is_empty() {
            self.demand_workers()?;
            self.recover_vanished()?;
        }
        self.send_held()
    }

    fn read(&mut self, mail: Mail) -> Result<()> {
        let (Report { label, worker, answer }, message) = match mail {
            Mail::Report(report) => *report,
            Mail::Running(running) => {
                if let Some(pending_job) =
                    self.pending_jobs.get_mut(&running.id.pending_job).filter(|it| it.label.id == running.id)
                {
                    pending_job.running = Some(running);
                }
                return Ok(());
            }
        };
        let (id, name) = (label.id, printable(&worker.name));
        if let Answer::Done(reply) = answer {
            // Whichever attempt answers first counts.
            let is_wanted = if self.is_own(&label) {
                self.pending_jobs.remove(&id.pending_job).is_some()
            } else {
                label.lineup.is_some()
            };
            if self.answered.insert((id.run, id.pending_job)) && is_wanted {
                self.arrivals.push(ArrivedReply { reply: completed(reply, &label), label, worker: worker.id, message });
            } else if self.arrivals.iter().all(|it| it.label.id != id) {
                self.acknowledge(&message);
            }
            return Ok(());
        }
        self.acknowledge(&message);
        if self.pending_jobs.get(&id.pending_job).is_none_or(|pending_job| pending_job.label.id != id) {
            return Ok(());
        }
        self.note_losses();
        let pending_job = self.pending_jobs.get_mut(&id.pending_job).expect("it was just found");
        let failure = match answer {
            Answer::Done(_) | Answer::Passed => None,
            Answer::Lost => Some("its workers were lost or stalled; see their logs".to_owned()),
            Answer::BadFile { name: file, cause } => {
                self.uploads.distrust(&file, pending_job.sent_at.unwrap_or_else(Instant::now));
                Some(format!("{name} cannot fetch a file: {}; see the server's log and its disk", printable(&cause)))
            }
            Answer::Unable(cause) => {
                let reason = format!("the worker {name} cannot measure: {}", printable(&cause));
                if self.unable.insert(worker.id, reason.clone()).is_none() {
                    self.warnings.push(format!("{reason}; going on without it"));
                }
                None
            }
        };
        pending_job.retry();
        pending_job.failed_attempts += u32::from(failure.is_some());
        match failure {
            Some(cause) if pending_job.failed_attempts >= MAX_FAILED_ATTEMPTS => {
                Err(Error::new(format!("a job for `{}` failed {MAX_FAILED_ATTEMPTS} times: {cause}", self.group.key)))
            }
            _ => Ok(()),
        }
    }

    /// Notes what each worker was running that has missed a few heartbeats, while the server has not.
    fn note_losses(&mut self) {
        if !self.connection().is_up() {
            return;
        }
        let alive = self.workers_heard_within(3 * HEARTBEAT);
        let suspects = self.pending_jobs.values().filter_map(PendingJob::suspect);
        for (variant, worker) in suspects {
            if !alive.iter().any(|id| id == worker) {
                self.losses.add(&variant, worker);
            }
        }
    }

    fn demand_workers(&mut self) -> Result<()> {
        // It may be this process that was suspended, and has yet to hear them.
        if self.workers_heard_within(MAX_ABSENCE).is_empty() {
            std::thread::sleep(HEARTBEAT + STEP);
        }
        let (heard, key) = (self.workers_heard_within(MAX_ABSENCE), self.group.key.clone());
        if heard.iter().any(|id| !self.unable.contains_key(id)) {
            return Ok(());
        }
        if let Some(reason) = heard.first().map(|id| &self.unable[id]) {
            self.warnings.clear();
            return Err(Error::new(reason));
        }
        if !self.connection().is_up() {
            return Err(self.connection().error("hear the workers", "it is away"));
        }
        self.note_losses();
        let remedy = "start one again, and run the same command to resume";
        Err(Error::new(format!("every worker of `{key}` has been silent for {MAX_ABSENCE:?}; {remedy}")))
    }

    fn queue_info(&self) -> std::result::Result<Info, Cause> {
        let (connection, queue) = (self.connection(), &self.group.queue);
        let consumer =
            connection.briefly(streams::consumer(&connection.jetstream, names::JOBS, queue, names::jobs(queue)));
        Ok(consumer?.cached_info().clone())
    }

    /// A server that comes back with an empty store has no job left to hand out again.
    fn recover_vanished(&mut self) -> Result<()> {
        if self.inspected_at.elapsed() < HEARTBEAT || !self.connection().is_up() {
            return Ok(());
        }
        let is_empty = self.queue_info().is_ok_and(|info| info.num_pending == 0 && info.num_ack_pending == 0);
        self.inspected_at = Instant::now();
        self.empty_since = is_empty.then(|| self.empty_since.unwrap_or_else(Instant::now));
        // A report that is on its way, or is sent again, has had time to arrive by then.
        if let Some(since) = self.empty_since.filter(|since| since.elapsed() > SILENCE + HEARTBEAT) {
            self.empty_since = None;
            for pending_job in self.pending_jobs.values_mut().filter(|it| it.sent_at.is_some_and(|at| at < since)) {
                pending_job.retry();
                pending_job.unanswered_attempts += 1;
                if pending_job.unanswered_attempts >= MAX_UNANSWERED_ATTEMPTS {
                    let remedy = "build the workers from the same source as this client, and see their logs";
                    return Err(Error::new(format!(
                        "jobs for `{}` are taken and never answered; {remedy}",
                        self.group.key
                    )));
                }
            }
        }
        Ok(())
    }

    fn send_held(&mut self) -> Result<()> {
        *self.priority.has_jobs.get() = !self.pending_jobs.is_empty();
        let held: Vec<_> =
            self.pending_jobs.iter().filter(|(_, it)| it.sent_at.is_none()).map(|(number, _)| *number).collect();
        if held.is_empty() || !self.connection().is_up() {
            return Ok(());
        }
        let mut room = self.window().saturating_sub(self.pending_jobs.len() - held.len());
        if self.priority.is_outranked() {
            room = room.min(self.queue_info().map_or(0, |it| if it.num_pending == 0 { it.num_waiting } else { 0 }));
        }
        for number in held.into_iter().take(room) {
            let job = self.job(number)?;
            if let Err(cause) = self.publish(&job, encode(&job)?) {
                let has_lasted = self.failing_since.get_or_insert_with(Instant::now).elapsed() > SILENCE;
                return if has_lasted { Err(self.connection().error("send a job", cause)) } else { Ok(()) };
            }
            self.failing_since = None;
            self.pending_jobs.entry(number).and_modify(|pending_job| pending_job.sent_at = Some(Instant::now()));
        }
        Ok(())
    }

    fn job(&mut self, number: u64) -> Result<Job> {
        let pending_job = self.pending_jobs.get_mut(&number).expect("it is held");
        let (mut harness, mut request) = (pending_job.harness.clone(), pending_job.next_request(&self.losses));
        for path in request.files().into_iter().chain([&mut harness.library]) {
            *path = self.uploads.name(path)?.into();
        }
        let (label, mailbox, inputs) = (pending_job.label.clone(), self.mailbox.name.clone(), self.inputs.clone());
        Ok(Job { label, mailbox, avoid: self.unable.keys().cloned().collect(), harness, request, inputs })
    }

    fn publish(&mut self, job: &Job, payload: Vec<u8>) -> std::result::Result<(), Cause> {
        let connection = &self.group.fleet.connection;
        self.uploads.flush(connection)?;
        // If the server took it and only its answer was lost, it drops the repeat.
        let message = PublishMessage::build().payload(payload.into()).message_id(format!("{:?}", job.label.id));
        let subject = names::jobs(&self.group.queue);
        connection.briefly(async { Ok(connection.jetstream.send_publish(subject, message).await?.await.map(drop)?) })
    }
}
