//! Many workers and several clients. The workers' measuring is scripted.

use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use autotune_tests::eventually;
use tune_core::{Measurement, Outcome, Result};
use tune_fleet::{Fleet, Hardware, Perform};
use tune_runner::{Artifact, Harness, Reply, Request};

use crate::probes::Probes;
use crate::processes::{KEY, Server};

/// Is given the first symbol of each batch.
struct Scripted<F>(F);

impl<F: FnMut(&str)> Perform for Scripted<F> {
    fn perform(&mut self, _: &Harness, request: &Request) -> Result<Reply> {
        let Request::Run { batch, .. } = request else { unreachable!() };
        let Artifact::Variant { symbol, .. } = &batch[0] else { unreachable!() };
        (self.0)(symbol);
        Ok(Reply::Outcomes(vec![Outcome::Measured(Measurement::of(&[1.0])); batch.len()]))
    }
}

fn hardware() -> Hardware {
    Hardware::detect(Err(String::new()))
}

fn start_worker(server: &Server, hardware: Hardware, script: impl FnMut(&str) + Send + 'static) {
    server.scripted_worker(hardware, Scripted(script));
}

fn wait_for(server: &Server, count: usize) {
    let fleet = Fleet::connect(&server.url).unwrap();
    eventually("all there", &|| fleet.workers().len() == count);
}

#[test]
fn every_worker_has_a_job_at_once() {
    let (server, probes, barrier) = (Server::start(""), Probes::new(), Arc::new(Barrier::new(8)));
    for barrier in [&barrier; 8].map(Arc::clone) {
        start_worker(&server, hardware(), move |_| _ = barrier.wait());
    }
    wait_for(&server, 8);
    let remote = probes.connect(&server, 0);
    let mut client = probes.client(&remote);
    assert_eq!(client.queue().vacancies(), 10);
    (0..16).for_each(|_| client.submit(&["any"]));
    let mut returned = 0;
    while returned < 16 {
        returned += client.queue().collect(true).unwrap().len();
    }
    assert_eq!(returned, 16);
}

#[test]
fn a_higher_priority_goes_first_and_the_lower_is_not_charged_for_the_wait() {
    let (server, request) = (Server::start(""), Arc::new(Mutex::new(String::new())));
    let noted = request.clone();
    start_worker(&server, hardware(), move |symbol| {
        noted.lock().unwrap().push_str(symbol);
        std::thread::sleep(Duration::from_millis(100));
    });
    wait_for(&server, 1);
    let both_ready = Barrier::new(2);
    let run = |priority, symbol| {
        let probes = Probes::new();
        let remote = probes.connect(&server, priority);
        let (mut client, mut returned) = (probes.client(&remote), 0);
        both_ready.wait();
        (0..20).for_each(|_| client.submit(&[symbol]));
        while returned < 20 {
            returned += client.queue().collect(true).unwrap().len();
        }
        client.queue().yielded()
    };
    let (low, high) = std::thread::scope(|scope| {
        let low = scope.spawn(|| run(-1, "l"));
        let high = run(5, "h");
        (low.join().unwrap(), high)
    });
    let request = request.lock().unwrap();
    assert!(request.len() == 40 && request.ends_with(&"l".repeat(10)), "{request}");
    assert!(high.is_zero() && !low.is_zero());
}

#[test]
fn the_server_soon_removes_the_consumer_of_a_client_that_has_left() {
    let server = Server::start("");
    start_worker(&server, hardware(), |_| ());
    wait_for(&server, 1);
    drop(Probes::new().connect(&server, 0));
    let list = server.directly(async_nats::ConnectOptions::new(), async |nats| {
        nats.request("$JS.API.CONSUMER.LIST.AUTOTUNE_REPORTS", "".into()).await.unwrap().payload
    });
    let list: serde_json::Value = serde_json::from_slice(&list).unwrap();
    let nanoseconds = list["consumers"][0]["config"]["inactive_threshold"].as_u64().unwrap();
    assert!(Duration::from_nanos(nanoseconds) < Duration::from_secs(600), "{list}");
}

#[test]
fn machines_that_differ_never_share_a_queue() {
    let (server, warnings) = (Server::start(""), Mutex::new(Vec::new()));
    let kinds = [("neon", "big", 8), ("neon", "big", 2), ("neon", "little", 4), ("avx2-intel-6-1", "", 4)];
    for (machine, cpu, cores) in kinds {
        let mut hardware = Hardware { cpu: cpu.into(), ..hardware() };
        (hardware.host.machine, hardware.host.cores) = (machine.into(), cores);
        start_worker(&server, hardware, |_| ());
    }
    wait_for(&server, 4);
    let groups = Fleet::connect(&server.url).unwrap().groups(KEY, &|it| warnings.lock().unwrap().push(it)).unwrap();
    let found: Vec<_> =
        groups.iter().map(|it| (&*it.hardware.host.machine, it.workers, it.hardware.host.cores)).collect();
    assert_eq!(found, [("neon", 2, 2), ("avx2-intel-6-1", 1, 4)]);
    assert!(matches!(&warnings.lock().unwrap()[..], [it] if it.contains("the CPU little are left out")));
}
