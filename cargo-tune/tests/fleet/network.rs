//! A fleet across network namespaces: a server, a client and three workers, with a slow link and partitions.

use std::collections::BTreeSet;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use autotune_tests::{Package, eventually, expect_exit};

use crate::processes::{KEY, Process, tune};

const HOSTS: [&str; 4] = ["client", "steady", "slow", "cut"];
const TOKEN: &str = "NATS_TOKEN=only-for-this-test";
const URL: &str = "nats://10.77.0.1:4222";
/// Each call of a variant leaves a file named after its worker's process.
const KERNEL: &str = r#"
    #[autotune::autotune(knobs(PAUSE: u64 = 2..=61), case(n = 1))]
    fn pause(n: usize) -> usize {
        let worker = std::os::unix::process::parent_id();
        std::fs::write(format!("{}/seen/{worker}", env!("CARGO_MANIFEST_DIR")), "").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(20 + PAUSE.abs_diff(40)));
        n
    }
    fn main() { pause(1); }"#;

/// Each host has one link, to a bridge in the namespace `hub`. None reaches anything else.
struct Network;

fn namespace(host: &str) -> String {
    format!("autotune-{}-{host}", std::process::id())
}

fn ip(arguments: &str) {
    expect_exit(0, Command::new("ip").args(arguments.split(' ')), &[]);
}

impl Network {
    fn new() -> Self {
        let (network, hub) = (Self, namespace("hub"));
        ip(&format!("netns add {hub}"));
        for line in ["link add switch type bridge", "address add 10.77.0.1/24 dev switch", "link set switch up"] {
            ip(&format!("-n {hub} {line}"));
        }
        for (host, number) in HOSTS.into_iter().zip(2..) {
            let own = namespace(host);
            ip(&format!("netns add {own}"));
            ip(&format!("-n {hub} link add name {host} master switch up type veth peer name wire netns {own}"));
            for line in [&*format!("address add 10.77.0.{number}/24 dev wire"), "link set wire up", "link set lo up"] {
                ip(&format!("-n {own} {line}"));
            }
        }
        ip(&format!("netns exec {hub} tc qdisc add dev slow root tbf rate 1mbit burst 16kb latency 400ms"));
        network
    }

    fn start(&self, host: &str, command: &Command) -> Process {
        let mut inside = Command::new("ip");
        inside.args(["netns", "exec", &namespace(host)]).arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => inside.env(name, value),
                None => inside.env_remove(name),
            };
        }
        Process::start(inside.current_dir(command.get_current_dir().unwrap_or("/".as_ref())))
    }

    /// Packets vanish, and neither side is told.
    fn partition(&self, host: &str, time: Duration) {
        ip(&format!("-n {} link set {host} nomaster", namespace("hub")));
        sleep(time);
        ip(&format!("-n {} link set {host} master switch", namespace("hub")));
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for host in HOSTS.into_iter().chain(["hub"]) {
            let _ = Command::new("ip").args(["netns", "delete", &namespace(host)]).status();
        }
    }
}

#[test]
#[ignore = "it needs root and takes minutes; scripts/try-release runs it"]
fn a_search_outlasts_a_slow_link_and_partitions_and_blames_no_variant() {
    let (network, package) = (Network::new(), Package::new("fleet-network", KERNEL));
    let mut server = Command::new("nats-server");
    server.args(["--jetstream", "--addr=10.77.0.1", "--auth", TOKEN.split_once('=').unwrap().1, "--store_dir"]);
    let mut server = network.start("hub", server.arg(package.path("store")));
    server.says("Server is ready");
    let mut workers = HOSTS[1..]
        .iter()
        .map(|host| network.start(host, &tune(TOKEN, &format!("worker --server {URL} --key {KEY}"))))
        .collect::<Vec<_>>();
    workers.iter_mut().for_each(|worker| drop(worker.says("serving")));

    std::fs::create_dir(package.path("seen")).unwrap();
    package.succeeds("fetch");
    let line = format!("{TOKEN} tune --server {URL} --on {KEY} --trials 60 --budget 20m --strategy grid");
    let mut client = network.start("client", &package.command(&line));
    let trace = |worker: &Process| package.path(&format!("seen/{}", worker.id()));
    let is_over = || client.output().contains("error") || client.output().contains("Tuned");
    eventually("at work", &|| is_over() || (trace(&workers[2]).exists() && package.path("log").exists()));
    // Its job goes to another worker, and it comes back with a result that nobody waits for.
    std::fs::remove_file(trace(&workers[2])).unwrap();
    eventually("in a job", &|| is_over() || trace(&workers[2]).exists());
    network.partition("cut", Duration::from_secs(15));
    assert!(!is_over(), "the search must still be going on");
    network.partition("client", Duration::from_secs(6));
    std::fs::remove_file(trace(&workers[2])).unwrap();
    assert_eq!(client.exit_code(), Some(0));

    let trials = package.logged("trials");
    assert!(trials.iter().all(|trial| trial["failure"].is_null()), "{trials:?}");
    let values = BTreeSet::from_iter(trials.iter().filter_map(|trial| trial["config"]["PAUSE"].as_u64()));
    assert!(values.len() >= 20, "{values:?}");
    assert!(workers.iter().all(|worker| trace(worker).exists()), "each must have worked, also after its partition");
    assert!(package.read("autotune.json").contains("PAUSE"));
}
