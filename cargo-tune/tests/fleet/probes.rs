//! A client whose harness runs scripted variants, which makes a fault happen at a known moment.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use autotune_tests::{eventually, made_once};
use tempfile::TempDir;
use tune_core::{Config, Lineup, Outcome, Purpose, Queue, Result, Returned, Runner, Timing, Value};
use tune_fleet::{ClientOptions, Fleet, Remote};
use tune_runner::{Artifact, Executor, Harness, Setup};

use crate::processes::{KEY, Server};

/// `open FOLDER` names the test's folder. Each variant's cost is its own.
const HARNESS: &str = r#"
use std::io::Write;
static FOLDER: std::sync::OnceLock<std::path::PathBuf> = std::sync::OnceLock::new();

#[no_mangle] unsafe extern "C" fn serve(request: *const u8, length: &mut usize, entry: Option<extern "C" fn() -> f64>) -> *const u8 {
    let request = std::str::from_utf8(std::slice::from_raw_parts(request, *length)).unwrap();
    request.strip_prefix("open ").map(|rest| FOLDER.set(rest.lines().next().unwrap().into()));
    let reply = format!("ok {}", entry.map_or(9.0, |entry| entry())).leak();
    *length = reply.len();
    reply.as_ptr()
}
#[no_mangle] extern "C" fn quick() -> f64 { 1.0 }
/// Notes its worker's process, and waits for the file `open`.
#[no_mangle] extern "C" fn gated() -> f64 {
    let folder = FOLDER.get().unwrap();
    let mut runs = std::fs::File::options().append(true).create(true).open(folder.join("runs")).unwrap();
    runs.write_all(format!("{}\n", std::os::unix::process::parent_id()).as_bytes()).unwrap();
    while !folder.join("open").exists() { std::thread::sleep(std::time::Duration::from_millis(5)); }
    2.0
}
#[no_mangle] extern "C" fn deadly() -> f64 {
    extern "C" { fn kill(process: u32, signal: i32) -> i32; }
    unsafe { kill(std::os::unix::process::parent_id(), 9) };
    loop { std::thread::park() }
}
"#;
pub const TIMING: Timing =
    Timing { repeat: 1, min_time: Duration::ZERO, cooldown: Duration::ZERO, allowance: Duration::MAX };

pub fn compile(source: &str, output: &Path, flags: &[&str]) {
    let input = output.with_extension("rs");
    fs::write(&input, source).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--crate-type=cdylib", "--edition=2021", "-Cstrip=symbols", "-Cpanic=abort"]).args(flags);
    assert!(rustc.arg(input).arg("-o").arg(output).status().unwrap().success());
}

pub fn library() -> PathBuf {
    made_once(&format!("probes-{}.so", tune_core::digest(HARNESS)), |path| compile(HARNESS, path, &[]))
}

pub struct Probes {
    pub folder: TempDir,
    pub harness: Harness,
}

impl Probes {
    pub fn new() -> Self {
        let harness = Harness { library: library(), run_timeout: Some(Duration::from_secs(600)), ..Harness::default() };
        Self { folder: tempfile::tempdir().unwrap(), harness }
    }

    pub fn connect(&self, server: &Server, priority: i64) -> Remote {
        let (group, folder) =
            (Fleet::connect(&server.url).unwrap().groups(KEY, &|_| ()).unwrap().remove(0), self.folder.path());
        Remote::open(&group, &ClientOptions { priority, folder, package: folder, inputs: &[] }).unwrap()
    }

    pub fn client<'a>(&self, remote: &'a Remote) -> Client<'a> {
        let opening = format!("open {}", self.folder.path().display());
        let mut runner = remote
            .runner(self.harness.clone(), Setup::Loop { opening, reference: Artifact::Original, cut_short: None });
        runner.queue().unwrap().serve("search", true);
        Client { runner }
    }

    /// The workers' processes that have run the gated variant.
    pub fn runs(&self) -> Vec<u32> {
        let text = fs::read_to_string(self.folder.path().join("runs")).unwrap_or_default();
        text.lines().filter_map(|line| line.parse().ok()).collect()
    }

    /// Waits until the gated variant runs, and returns its worker's process.
    pub fn at_gate(&self) -> u32 {
        eventually("at the gate", &|| !self.runs().is_empty());
        self.runs()[0]
    }

    pub fn open_gate(&self) {
        fs::write(self.folder.path().join("open"), "").unwrap();
    }
}

pub struct Client<'a> {
    runner: Box<dyn Runner<Artifact> + 'a>,
}

impl Client<'_> {
    pub fn queue(&mut self) -> &mut dyn Queue<Artifact> {
        self.runner.queue().unwrap()
    }

    pub fn submit(&mut self, symbols: &[&str]) {
        self.submit_from(&library(), symbols);
    }

    pub fn submit_from(&mut self, library: &Path, symbols: &[&str]) {
        let new = symbols.iter().map(|it| Config::from([("symbol".into(), Value::Word(it.to_string()))])).collect();
        let batch: Vec<_> =
            symbols.iter().map(|it| Artifact::Variant { library: library.into(), symbol: it.to_string() }).collect();
        self.queue().submit(Lineup { new, leaders: Vec::new() }, &batch, Purpose::Trial, &TIMING).unwrap();
    }

    /// Waits for one batch. No other may come with it.
    pub fn outcomes(&mut self) -> Result<Vec<Outcome>> {
        loop {
            let mut batches = self.queue().collect(true)?;
            self.queue().confirm();
            if let Some(Returned { outcomes, .. }) = batches.pop() {
                assert!(batches.is_empty(), "another batch came: {batches:?}");
                return Ok(outcomes);
            }
        }
    }

    pub fn costs(&mut self) -> Vec<Option<f64>> {
        self.outcomes().unwrap().iter().map(Outcome::seconds).collect()
    }

    /// Asserts that once the fleet has no job left, a new batch is the next to return.
    pub fn gets_nothing_more(&mut self, server: &Server) {
        let fleet = Fleet::connect(&server.url).unwrap();
        eventually("idle", &|| {
            fleet.workers().iter().all(|it| !it.is_busy)
                && fleet.backlogs().unwrap().iter().all(|it| it.waiting == 0 && it.running == 0)
        });
        self.submit(&["quick"; 3]);
        assert_eq!(self.costs(), [Some(1.0); 3]);
    }
}
