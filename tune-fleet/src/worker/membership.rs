//! A worker's dealings with the server: joining, taking a job, and reporting on it.
//!
//! The check that the server refuses a connection without credentials is repeated after each reconnection. If it fails
//! in any other way, the worker stops with the cause.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{AckKind, Message};
use futures_util::StreamExt;
use tune_core::{Error, Result, printable};
use tune_runner::{Artifact, Request};

use super::cache::FileCache;
use super::heartbeat::Heartbeat;
use super::perform::Perform;
use crate::connection::{Cause, Connection, RETRY_PAUSE};
use crate::messages::{
    Announcement, Answer, Hardware, Job, JobId, Report, RunningVariant, VERSION, WorkerIdentity, decode, encode,
};
use crate::names;

/// How long one request for a job stands.
const PULL_TIMEOUT: Duration = Duration::from_secs(1);
/// An idle worker frees a case's memory after this.
const IDLE_LIMIT: Duration = Duration::from_secs(30);
/// A report is tried for this long. After that the job is as good as lost.
const REPORT_TIMEOUT: Duration = Duration::from_secs(60);
/// Whoever stops a machine's processes may reach the measuring one first. That must not pass for a variant's crash.
const GRACE: Duration = Duration::from_millis(200);

/// The job at hand.
struct CurrentJob {
    id: JobId,
    mailbox: String,
    batch: Vec<Artifact>,
    position: Option<usize>,
}

pub struct Worker<'a> {
    heartbeat: Heartbeat,
    greeting: WorkerIdentity,
    queue: String,
    c_library: String,
    current: RefCell<Option<CurrentJob>>,
    /// The count of connections when the server was last found to want credentials.
    vetted: Cell<u64>,
    say: &'a dyn Fn(&str),
    warn: &'a dyn Fn(&str),
    connection: Connection,
}

impl<'a> Worker<'a> {
    pub fn join(
        server: &str,
        key: &str,
        hardware: Hardware,
        say: &'a dyn Fn(&str),
        warn: &'a dyn Fn(&str),
    ) -> Result<Self> {
        names::check_key(key)?;
        let connection = Connection::open(server)?;
        let vetted = Cell::new(connection.connections());
        refuse_open_server(&connection)?;
        let info = connection.client.server_info();
        if !info.auth_required && ["0.0.0.0", "::"].contains(&info.host.as_str()) && !info.tls_required {
            warn(
                "the server listens on every interface without credentials, so anyone who reaches it can run code \
                 here; start it with `--addr 127.0.0.1`",
            );
        }
        let host = hostname::get().unwrap_or_default();
        let (id, name) = (format!("{:016x}", fastrand::u64(..)), format!("{}:{}", host.display(), std::process::id()));
        let greeting = WorkerIdentity { version: VERSION.into(), id, name, key: key.to_owned() };
        let Hardware { target, host, c_library, .. } = hardware.clone();
        let announcement =
            Announcement { greeting: greeting.clone(), hardware: Some(hardware), is_busy: false, jobs_done: 0 };
        let queue = announcement.queue().expect("it has hardware");
        let heartbeat = Heartbeat::start(&connection, announcement);
        say(&format!("serving `{key}` at {server} as {}: {}, {target}, {c_library}", greeting.name, host.machine));
        Ok(Self { heartbeat, greeting, queue, c_library, current: RefCell::default(), vetted, say, warn, connection })
    }

    /// Keeps fetched files in `folder`, and goes on until it `is_dismissed` between jobs.
    pub fn serve(&self, folder: &Path, performer: &mut dyn Perform, is_dismissed: &dyn Fn() -> bool) -> Result<()> {
        let (mut cache, mut consumer, mut idle_since) = (FileCache::new(folder.to_owned()), None, Instant::now());
        while !is_dismissed() {
            let taken = self.connection.briefly(self.pull(&mut consumer));
            // The server may have come back with other settings.
            let connections = self.connection.connections();
            if self.vetted.get() != connections {
                match refuse_open_server(&self.connection) {
                    // It has gone away again, and no job of it runs until it is vetted.
                    Err(_) if !self.connection.is_up() => continue,
                    vetted => vetted?,
                }
                self.vetted.set(connections);
                (self.say)("connected again");
            }
            match taken {
                Ok(Some(message)) => {
                    self.handle(&message, &mut cache, performer);
                    idle_since = Instant::now();
                }
                Ok(None) if idle_since.elapsed() > IDLE_LIMIT => performer.rest(),
                Ok(None) => {}
                // The first client makes the queue.
                Err(_) => {
                    consumer = None;
                    if let Some(complaint) = self.connection.take_complaint() {
                        (self.warn)(&format!("{}; use credentials with a worker's rights", printable(&complaint)));
                    }
                    sleep(RETRY_PAUSE);
                }
            }
        }
        Ok(())
    }

    async fn pull(&self, known: &mut Option<PullConsumer>) -> std::result::Result<Option<Message>, Cause> {
        let consumer = match known {
            Some(consumer) => consumer,
            None => known.insert(self.connection.jetstream.get_consumer_from_stream(&self.queue, names::JOBS).await?),
        };
        let mut jobs = consumer.batch().max_messages(1).expires(PULL_TIMEOUT).messages().await?;
        // A server may let the request lapse without a word.
        tokio::time::timeout(PULL_TIMEOUT + RETRY_PAUSE, jobs.next()).await.unwrap_or(None).transpose()
    }

    fn handle(&self, message: &Message, cache: &mut FileCache, performer: &mut dyn Perform) {
        let Some(mut job) = decode::<Job>(&message.payload).filter(|job| names::is_token(&job.mailbox)) else {
            (self.warn)(&format!("dropped a job that is not of release {VERSION}"));
            let _ = self.connection.briefly(message.ack_with(AckKind::Term));
            return;
        };
        self.heartbeat.begin(message.clone());
        let answer = if message.info().is_ok_and(|info| info.delivered > 1) {
            Answer::Lost
        } else if job.avoid.contains(&self.greeting.id) {
            Answer::Passed
        } else {
            self.carry_out(&mut job, cache, performer).unwrap_or_else(|answer| answer)
        };
        match &answer {
            Answer::BadFile { cause, .. } => (self.warn)(&format!("cannot fetch a file: {}", printable(cause))),
            Answer::Unable(cause) => (self.warn)(&printable(cause)),
            _ => {}
        }
        let is_passed = matches!(answer, Answer::Passed);
        if self.report(&job, answer) {
            let _ = self.connection.briefly(message.ack());
        }
        self.heartbeat.end();
        // The pause lets another worker be first in line for the job.
        if is_passed {
            sleep(PULL_TIMEOUT);
        }
    }

    fn carry_out(
        &self,
        job: &mut Job,
        cache: &mut FileCache,
        performer: &mut dyn Perform,
    ) -> std::result::Result<Answer, Answer> {
        cache.provide(&self.connection, job)?;
        let batch = if let Request::Run { batch, .. } = &job.request { batch.clone() } else { Vec::new() };
        self.current.replace(Some(CurrentJob {
            id: job.label.id,
            mailbox: job.mailbox.clone(),
            batch,
            position: None,
        }));
        let reply = performer.perform(&job.harness, &job.request);
        if let Some(current) = self.current.take() {
            self.publish_running(&current, None);
        }
        if reply.as_ref().map_or(true, |reply| reply.has_crash()) {
            sleep(GRACE);
        }
        Ok(match reply {
            _ if self.heartbeat.was_stalled() => Answer::Lost,
            Ok(reply) => Answer::Done(reply),
            Err(error) => Answer::Unable(format!(
                "{error}; it has {}, so build against a C library that is no newer, and install there any other \
                 library that the crate links",
                self.c_library
            )),
        })
    }

    /// To be called before `artifact` runs.
    pub fn tell_running(&self, artifact: &Artifact) {
        if let Some(current) = self.current.borrow_mut().as_mut() {
            let position = current.batch.iter().position(|known| known == artifact);
            if std::mem::replace(&mut current.position, position) != position {
                self.publish_running(current, position);
            }
        }
    }

    fn publish_running(&self, current: &CurrentJob, position: Option<usize>) {
        let (client, running) =
            (&self.connection.client, RunningVariant { id: current.id, worker: self.greeting.id.clone(), position });
        if self.connection.is_up() && (position.is_some() || current.position.is_some()) {
            let _ = self.connection.briefly(async {
                client.publish(names::running(&current.mailbox), encode(&running)?.into()).await?;
                Ok(client.flush().await?)
            });
        }
    }

    /// Says whether the server has stored the report.
    fn report(&self, job: &Job, answer: Answer) -> bool {
        let report = |answer| encode(&Report { label: job.label.clone(), worker: self.greeting.clone(), answer });
        let Ok(payload) = report(answer).or_else(|error| report(Answer::Unable(error.to_string()))) else {
            return true;
        };
        let (jetstream, id, start) = (&self.connection.jetstream, fastrand::u128(..).to_string(), Instant::now());
        while start.elapsed() < REPORT_TIMEOUT {
            let message = PublishMessage::build().payload(payload.clone().into()).message_id(&id);
            let stored = async { Ok(jetstream.send_publish(names::reports(&job.mailbox), message).await?.await?) };
            if self.connection.briefly(stored).is_ok() {
                return true;
            }
            sleep(RETRY_PAUSE);
        }
        false
    }
}

fn refuse_open_server(connection: &Connection) -> Result<()> {
    if connection.is_on_loopback() || !connection.admits_anyone()? {
        return Ok(());
    }
    Err(Error::new(format!(
        "the server at {} asks for no credentials, so anyone who reaches it could run code on this machine; \
         give it users or a token, or connect through loopback",
        connection.server
    )))
}
