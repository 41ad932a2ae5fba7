//! A group of workers as an executor, and as the queue of a search.

use std::cell::RefCell;
use std::time::Duration;

use async_nats::jetstream::Message;
use tune_core::{Error, Lineup, Outcome, Purpose, Queue, Result, Returned, Runner, Timing};
use tune_runner::{Artifact, Executor, FoundGpu, Harness, Host, Reply, Request, Setup};

use super::AlikeWorkers;
use super::dispatch::{ArrivedReply, Dispatcher};
use super::options::ClientOptions;
use crate::messages::Hardware;

pub struct Remote {
    hardware: Hardware,
    dispatcher: RefCell<Dispatcher>,
}

impl Remote {
    pub fn open(group: &AlikeWorkers, options: &ClientOptions<'_>) -> Result<Self> {
        Ok(Self { hardware: group.hardware.clone(), dispatcher: RefCell::new(Dispatcher::open(group, options)?) })
    }

    fn add(&self, harness: &Harness, request: Request, search: &str, lineup: Option<Lineup>) -> Result<u64> {
        // Every worker uses as many threads as the smallest has.
        let harness = Harness { threads: harness.threads.or(Some(self.host().cores)), ..harness.clone() };
        self.dispatcher.borrow_mut().add(harness, request, search.to_owned(), lineup)
    }
}

impl Executor for Remote {
    fn host(&self) -> &Host {
        &self.hardware.host
    }

    fn is_remote(&self) -> bool {
        true
    }

    /// Each worker has chosen its own GPU.
    fn gpu(&self, _: usize) -> Result<FoundGpu> {
        Ok(self.hardware.gpu.clone().map_err(|reason| format!("on the workers, {reason}")))
    }

    fn perform(&self, harness: &Harness, request: Request) -> Result<Reply> {
        let (pending_job, mut dispatcher) = (self.add(harness, request, "", None)?, self.dispatcher.borrow_mut());
        loop {
            let is_awaited = |it: &ArrivedReply| dispatcher.is_own(&it.label) && it.label.id.pending_job == pending_job;
            if let Some(position) = dispatcher.arrivals.iter().position(is_awaited) {
                let ArrivedReply { reply, message, .. } = dispatcher.arrivals.remove(position);
                dispatcher.acknowledge(&message);
                return Ok(reply);
            }
            dispatcher.step(true)?;
        }
    }

    fn runner(&self, harness: Harness, setup: Setup) -> Box<dyn Runner<Artifact> + '_> {
        Box::new(FleetRunner {
            remote: self,
            harness,
            setup,
            search: String::new(),
            resumes: false,
            collected: Vec::new(),
        })
    }

    fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.dispatcher.borrow_mut().warnings)
    }
}

struct FleetRunner<'a> {
    remote: &'a Remote,
    harness: Harness,
    setup: Setup,
    search: String,
    resumes: bool,
    /// The reports that were collected and are not yet acknowledged.
    collected: Vec<Message>,
}

impl Runner<Artifact> for FleetRunner<'_> {
    fn run(&mut self, batch: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>> {
        self.remote.run(&self.harness, &self.setup, batch, purpose, timing)
    }

    fn breaks_ties(&self) -> bool {
        self.setup.breaks_ties(&self.harness)
    }

    fn queue(&mut self) -> Option<&mut dyn Queue<Artifact>> {
        Some(self)
    }
}

impl Queue<Artifact> for FleetRunner<'_> {
    fn serve(&mut self, search: &str, resumes: bool) {
        (self.search, self.resumes) = (search.to_owned(), resumes);
    }

    fn vacancies(&self) -> usize {
        let dispatcher = self.remote.dispatcher.borrow();
        dispatcher.window().saturating_sub(dispatcher.pending_jobs.len())
    }

    fn idle(&self) -> usize {
        let dispatcher = self.remote.dispatcher.borrow();
        dispatcher.workers().saturating_sub(dispatcher.pending_jobs.len())
    }

    fn submit(&mut self, lineup: Lineup, batch: &[Artifact], purpose: Purpose, timing: &Timing) -> Result<()> {
        let (setup, batch) = (self.setup.clone(), batch.to_vec());
        let request = Request::Run { setup, batch, purpose, timing: *timing };
        self.remote.add(&self.harness, request, &self.search, Some(lineup)).map(drop)
    }

    fn collect(&mut self, waits: bool) -> Result<Vec<Returned>> {
        let mut dispatcher = self.remote.dispatcher.borrow_mut();
        let is_wanted = |it: &ArrivedReply| it.label.lineup.is_some() && it.label.search == self.search;
        let waits = waits && !dispatcher.arrivals.iter().any(is_wanted);
        dispatcher.step(waits)?;
        let (arrivals, mut batches): (Vec<_>, _) =
            (dispatcher.arrivals.extract_if(.., |it| is_wanted(it)).collect(), Vec::new());
        for ArrivedReply { label, reply, worker, message } in arrivals {
            self.collected.push(message);
            match (self.resumes || dispatcher.is_own(&label), label.lineup, reply) {
                (false, ..) => {}
                (_, Some(lineup), Reply::Outcomes(all)) if all.len() == lineup.configs().count() => {
                    batches.push(Returned { lineup, outcomes: all, machine: worker })
                }
                _ => return Err(Error::new("a worker's report does not fit its job; restart the workers")),
            }
        }
        Ok(batches)
    }

    fn confirm(&mut self) {
        let dispatcher = self.remote.dispatcher.borrow();
        self.collected.drain(..).for_each(|message| dispatcher.acknowledge(&message));
    }

    fn yielded(&self) -> Duration {
        self.remote.dispatcher.borrow().yielded
    }
}

impl Drop for FleetRunner<'_> {
    /// After an interrupt, what has not been sent is not worth a worker's time.
    fn drop(&mut self) {
        self.remote
            .dispatcher
            .borrow_mut()
            .pending_jobs
            .retain(|_, it| it.label.search != self.search || it.sent_at.is_some());
    }
}
