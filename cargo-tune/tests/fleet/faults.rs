//! No finished trial is lost or counted twice, and no variant is blamed for its worker.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

use async_nats::{ConnectOptions, jetstream};
use autotune_tests::eventually;
use serde_json::json;
use tune_core::{Failure, FailureClass, Outcome};
use tune_fleet::Fleet;
use tune_runner::Executor;

use crate::probes::{Probes, compile, library};
use crate::processes::{KEY, Server};

const BATCH: [&str; 2] = ["quick", "gated"];
const COSTS: [Option<f64>; 2] = [Some(1.0), Some(2.0)];

#[test]
fn a_killed_workers_job_goes_to_another_and_its_files_are_removed() {
    let (server, probes) = (Server::start(""), Probes::new());
    let (workers, remote) = ([server.worker(""), server.worker("")], probes.connect(&server, 0));
    let mut client = probes.client(&remote);
    client.submit(&BATCH);
    let victim = workers.iter().find(|worker| worker.id() == probes.at_gate()).unwrap();
    assert_eq!(victim.leftovers("autotune-worker"), 1);
    victim.signal("KILL");
    probes.open_gate();
    assert_eq!(client.costs(), COSTS);
    eventually("cleaned up", &|| victim.leftovers("autotune-worker") == 0);
}

#[test]
fn a_frozen_workers_job_goes_to_another_and_counts_once_when_it_thaws() {
    let (server, probes) = (Server::start(""), Probes::new());
    let (workers, remote) = ([server.worker(""), server.worker("")], probes.connect(&server, 0));
    let mut client = probes.client(&remote);
    client.submit(&BATCH);
    let victim = workers.iter().find(|worker| worker.id() == probes.at_gate()).unwrap();
    victim.signal("STOP");
    probes.open_gate();
    assert_eq!(client.costs(), COSTS);
    victim.signal("CONT");
    client.gets_nothing_more(&server);
}

#[test]
fn a_freeze_past_the_run_timeout_is_not_the_variants() {
    let (server, mut probes) = (Server::start(""), Probes::new());
    probes.harness.run_timeout = Some(Duration::from_secs(3));
    let (worker, remote) = (server.worker(""), probes.connect(&server, 0));
    let mut client = probes.client(&remote);
    client.submit(&BATCH);
    probes.at_gate();
    worker.signal("STOP");
    sleep(Duration::from_secs(4));
    probes.open_gate();
    worker.signal("CONT");
    assert_eq!(client.costs(), COSTS);
}

#[test]
fn jobs_outlast_a_restart_of_the_server_even_with_an_empty_store() {
    for forgets in [false, true] {
        let (mut server, probes) = (Server::start(""), Probes::new());
        let (_worker, remote) = (server.worker(""), probes.connect(&server, 0));
        let mut client = probes.client(&remote);
        client.submit(&BATCH);
        client.submit(&["quick"]);
        probes.at_gate();
        server.stop();
        probes.open_gate();
        server.restart("", forgets);
        let mut costs = Vec::new();
        while costs.len() < 3 {
            costs.extend(
                client
                    .queue()
                    .collect(true)
                    .unwrap()
                    .into_iter()
                    .flat_map(|it| it.outcomes)
                    .map(|it| it.seconds().unwrap()),
            );
            client.queue().confirm();
        }
        costs.sort_by(f64::total_cmp);
        assert_eq!(costs, [1.0, 1.0, 2.0]);
        client.gets_nothing_more(&server);
    }
}

#[test]
fn losing_the_server_or_every_worker_ends_the_run_with_the_cause() {
    let lose = |is_server: bool, cause: &str| {
        let (mut server, probes) = (Server::start(""), Probes::new());
        let (worker, remote) = (server.worker(""), probes.connect(&server, 0));
        let mut client = probes.client(&remote);
        client.submit(&BATCH);
        probes.at_gate();
        if is_server {
            server.stop()
        } else {
            worker.signal("KILL")
        }
        let error = client.outcomes().unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("resume"), "{error}");
    };
    scope(|scope| {
        scope.spawn(|| lose(true, "lost the server"));
        lose(false, "every worker of `bench` has been silent");
    });
}

#[test]
fn what_finishes_without_its_client_is_there_for_the_next_run_until_that_has_stored_it() {
    let (server, probes) = (Server::start(""), Probes::new());
    let _worker = server.worker("");
    probes.client(&probes.connect(&server, 0)).submit(&BATCH);
    probes.open_gate();
    {
        let remote = probes.connect(&server, 0);
        let mut client = probes.client(&remote);
        while client.queue().collect(true).unwrap().is_empty() {}
    }
    let (remote, runs) = (probes.connect(&server, 0), probes.runs());
    let mut client = probes.client(&remote);
    assert_eq!((client.costs(), probes.runs()), (COSTS.to_vec(), runs));
    client.gets_nothing_more(&server);
}

#[test]
fn a_job_that_is_delivered_twice_counts_once() {
    let (server, probes) = (Server::start(""), Probes::new());
    let (_workers, remote) = ([server.worker(""), server.worker("")], probes.connect(&server, 0));
    let mut client = probes.client(&remote);
    client.submit(&BATCH);
    server.directly(ConnectOptions::new(), async |nats| {
        let jetstream = jetstream::new(nats);
        let job = jetstream.get_stream("AUTOTUNE_JOBS").await.unwrap().get_raw_message(1).await.unwrap();
        jetstream.publish(job.subject, job.payload).await.unwrap().await.unwrap();
    });
    eventually("run twice", &|| probes.runs().len() == 2);
    probes.open_gate();
    assert_eq!(client.costs(), COSTS);
    client.gets_nothing_more(&server);
}

#[test]
fn a_variant_that_takes_every_worker_down_is_blamed_alone() {
    let (server, probes, is_over) = (Server::start(""), Probes::new(), AtomicBool::new(false));
    let mut worker = server.worker("");
    let remote = probes.connect(&server, 0);
    let mut client = probes.client(&remote);
    probes.open_gate();
    let (outcomes, deaths) = scope(|scope| {
        let supervisor = scope.spawn(|| {
            let mut deaths = 0;
            while !is_over.load(Relaxed) {
                if worker.has_ended() {
                    (worker, deaths) = (server.worker(""), deaths + 1);
                }
                sleep(Duration::from_millis(20));
            }
            deaths
        });
        client.submit(&["quick", "deadly", "gated"]);
        let outcomes = client.outcomes();
        is_over.store(true, Relaxed);
        (outcomes.unwrap(), supervisor.join().unwrap())
    });
    let blamed = Outcome::Failed(Failure::new(FailureClass::Crash, "it took 3 workers down"));
    assert_eq!(
        (outcomes[0].seconds(), &outcomes[1], outcomes[2].seconds(), deaths),
        (Some(1.0), &blamed, Some(2.0), 3)
    );
}

#[test]
fn a_corrupt_upload_is_never_loaded_and_is_replaced() {
    let (server, probes) = (Server::start(""), Probes::new());
    let (mut worker, remote) = (server.worker(""), probes.connect(&server, 0));
    let hash =
        std::process::Command::new("openssl").args(["dgst", "-sha256", "-r"]).arg(library()).output().unwrap().stdout;
    server.directly(ConnectOptions::new(), async |nats| {
        let (name, bytes) = (format!("{}.so", String::from_utf8_lossy(&hash[..64])), std::fs::read(library()).unwrap());
        let store = jetstream::new(nats).get_object_store("autotune_files").await.unwrap();
        store.put(name.as_str(), &mut &bytes[..bytes.len() / 2]).await.unwrap();
    });
    let mut client = probes.client(&remote);
    client.submit(&["quick"]);
    assert_eq!(client.costs(), [Some(1.0)]);
    worker.says("its contents do not have its hash");
}

#[test]
fn a_worker_of_another_release_is_named_and_gets_no_job() {
    let server = Server::start("");
    let (fleet, warnings) = (Fleet::connect(&server.url).unwrap(), std::cell::RefCell::new(Vec::new()));
    let announce = || {
        let old =
            json!({ "version": "0.0.7", "id": "1", "name": "attic:5", "key": KEY, "hardware": "of another shape" });
        server.directly(ConnectOptions::new(), async |nats| {
            jetstream::new(nats)
                .publish("$KV.autotune_workers.1", old.to_string().into())
                .await
                .unwrap()
                .await
                .unwrap();
        });
    };
    let message =
        format!("the worker attic:5 is of release 0.0.7, not {0}; install {0} there", env!("CARGO_PKG_VERSION"));
    announce();
    assert_eq!(fleet.groups(KEY, &|_| ()).err().unwrap().to_string(), message);

    let _worker = server.worker("");
    announce();
    let groups = Fleet::connect(&server.url).unwrap().groups(KEY, &|it| warnings.borrow_mut().push(it)).unwrap();
    assert_eq!((groups.len(), groups[0].workers, warnings.into_inner()), (1, 1, vec![message]));
}

#[test]
fn a_library_that_a_worker_cannot_load_goes_to_one_that_can_or_is_an_error() {
    let (server, probes) = (Server::start(""), Probes::new());
    let (folder, needy) = (probes.folder.path().to_str().unwrap(), probes.folder.path().join("needy.so"));
    compile("#[no_mangle] extern \"C\" fn rare() -> f64 { 4.0 }", &probes.folder.path().join("librare.so"), &[]);
    let source = "extern \"C\" { fn rare() -> f64; } #[no_mangle] unsafe extern \"C\" fn needy() -> f64 { rare() }";
    compile(source, &needy, &["-L", folder, "-lrare"]);

    let (mut poor, remote) = (server.worker(""), probes.connect(&server, 0));
    let mut client = probes.client(&remote);
    client.submit_from(&needy, &["needy"]);
    let error = client.outcomes().unwrap_err().to_string();
    assert!(["cannot measure", "librare.so", "it has glibc"].iter().all(|it| error.contains(it)), "{error}");
    poor.says("librare.so");

    let probes = Probes::new();
    let remote = probes.connect(&server, 0);
    let mut client = probes.client(&remote);
    let rich = server.worker(&format!("LD_LIBRARY_PATH={folder}"));
    // Once its request for a job has lapsed, the other is sure to be tried first.
    eventually("known", &|| Fleet::connect(&server.url).unwrap().workers().len() == 2);
    rich.signal("STOP");
    sleep(Duration::from_millis(1500));
    client.submit_from(&needy, &["needy"]);
    let mut warnings = Vec::new();
    while warnings.is_empty() {
        assert!(client.queue().collect(true).unwrap().is_empty());
        warnings = remote.take_warnings();
    }
    rich.signal("CONT");
    assert_eq!(client.costs(), [Some(4.0)]);
    assert!(warnings[0].contains("going on without it"), "{warnings:?}");
}
