//! The real search, client, workers and `nats-server`, where building is free and measuring is a fixed wait.
//!
//! `cargo run --release -p bench-fleet -- 1 16 64`, with the numbers of workers.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use tune_core::{
    Builder, Config, Failure, Limits, Measurement, Observer, Outcome, Product, Purpose, Result, Search, StrategyKind,
    Timing, Trial,
};
use tune_fleet::{ClientOptions, Fleet, Hardware, Perform, Remote, Worker, start_server};
use tune_runner::{Artifact, Executor, Harness, Reply, Request, Setup, WorkDir};

/// For each variant in a job.
const WAIT: Duration = Duration::from_millis(50);
const TRIALS_PER_WORKER: usize = 360;
const LONE_JOBS: usize = 500;
/// About that of a batch of loop variants.
const LIBRARY_BYTES: usize = 400_000;
const TIMING: Timing =
    Timing { repeat: 1, min_time: Duration::ZERO, cooldown: Duration::ZERO, allowance: Duration::MAX };

struct Waiting(Duration);

impl Perform for Waiting {
    fn perform(&mut self, _: &Harness, request: &Request) -> Result<Reply> {
        let count = if let Request::Run { batch, .. } = request { batch.len() } else { 0 };
        sleep(self.0 * count as u32);
        Ok(Reply::Outcomes(vec![Outcome::Measured(Measurement::of(&[1.0])); count]))
    }
}

/// Gives each batch a new library, which must be uploaded and fetched.
struct Writer<'a> {
    folder: &'a Path,
    made: usize,
}

impl Writer<'_> {
    fn library(&mut self) -> PathBuf {
        self.made += 1;
        let path = self.folder.join(format!("{}.so", self.made));
        let mut bytes = path.as_os_str().as_encoded_bytes().to_vec();
        bytes.resize(LIBRARY_BYTES, 0);
        std::fs::write(&path, bytes).expect("the folder is writable");
        path
    }
}

impl Builder for Writer<'_> {
    type Artifact = Artifact;

    fn build(&mut self, configs: &[Config], _: Purpose) -> Result<Vec<std::result::Result<Artifact, Failure>>> {
        let library = self.library();
        Ok(configs
            .iter()
            .map(|it| Ok(Artifact::Variant { library: library.clone(), symbol: format!("{it:?}") }))
            .collect())
    }
}

struct Arrivals(Vec<Instant>);

impl Observer for Arrivals {
    fn trial(&mut self, _: &Trial) {
        self.0.push(Instant::now());
    }
}

/// Does `work` with `count` workers, each on a thread and a connection of its own.
fn with_workers<T>(
    server: &str,
    count: usize,
    wait: Duration,
    work: impl FnOnce(&Remote, Writer<'_>) -> Result<T>,
) -> Result<T> {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let (folder, key) =
        (tempfile::tempdir().expect("a temporary folder"), format!("run-{}", RUNS.fetch_add(1, Relaxed)));
    let (root, key) = (&folder.path().to_owned(), &key);
    scope(|scope| {
        let _removed_to_dismiss_them = folder;
        for number in 0..count {
            scope.spawn(move || {
                let own = root.join(format!("worker{number}"));
                std::fs::create_dir(&own).expect("the folder is writable");
                let worker = Worker::join(server, key, Hardware::detect(Err(String::new())), &|_| (), &|_| ())?;
                worker.serve(&own, &mut Waiting(wait), &|| !own.exists())
            });
        }
        let fleet = Fleet::connect(server)?;
        while fleet.groups(key, &|_| ())?[0].workers < count {
            sleep(Duration::from_millis(100));
        }
        let remote = Remote::open(
            &fleet.groups(key, &|_| ())?[0],
            &ClientOptions { priority: 0, folder: root, package: root, inputs: &[] },
        )?;
        work(&remote, Writer { folder: root, made: 0 })
    })
}

fn case(writer: &mut Writer<'_>) -> (Harness, Setup) {
    let setup = Setup::Loop { opening: String::new(), reference: Artifact::Original, cut_short: None };
    (Harness { library: writer.library(), ..Harness::default() }, setup)
}

/// Trials a second: in the whole search with its opening and its race, and over its middle three fifths.
fn rates(remote: &Remote, mut writer: Writer<'_>, trials: usize) -> Result<[f64; 2]> {
    let (start, (harness, setup), mut arrivals) = (Instant::now(), case(&mut writer), Arrivals(Vec::new()));
    let search = Search {
        space: &Product::new().knob("x", 0..1000).knob("y", 0..1000),
        strategy: &mut *StrategyKind::Random.start(0),
        builder: &mut writer,
        runner: &mut *remote.runner(harness, setup),
        observer: &mut arrivals,
        limits: Limits { budget: Duration::from_secs(1 << 20), trials, patience: usize::MAX, batch: 32 },
        timing: TIMING,
        incumbent: None,
    };
    let made = search.run(&[])?.trials;
    let (first, last) = (made / 5, made - made / 5);
    let middle = (last - first) as f64 / (arrivals.0[last] - arrivals.0[first]).as_secs_f64();
    Ok([made as f64 / start.elapsed().as_secs_f64(), middle])
}

/// The median and the 99th percentile of the round trip of a job that takes no time, in milliseconds.
fn round_trips(remote: &Remote, mut writer: Writer<'_>, has_new_library: bool) -> Result<[f64; 2]> {
    let ((harness, setup), mut times) = (case(&mut writer), Vec::new());
    for _ in 0..LONE_JOBS {
        let library = if has_new_library { writer.library() } else { harness.library.clone() };
        let (batch, start) = (vec![Artifact::Variant { library, symbol: "variant0".into() }; 7], Instant::now());
        remote.run(&harness, &setup, &batch, Purpose::Trial, &TIMING)?;
        times.push(1e3 * start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok([times[LONE_JOBS / 2], times[LONE_JOBS * 99 / 100]])
}

fn main() -> Result<()> {
    let work_dir = WorkDir::new(std::env::temp_dir().join(format!("bench-fleet-{}", std::process::id())));
    let server = start_server(&work_dir, 0)?;

    for (has_new_library, kind) in [(false, "cached files"), (true, "a new library")] {
        let [median, worst] =
            with_workers(&server, 1, Duration::ZERO, |remote, writer| round_trips(remote, writer, has_new_library))?;
        println!("a job with {kind}: {median:.2} ms, 99th percentile {worst:.2} ms");
    }
    println!(
        "| Workers | Trials a second | Of linear | With the opening and the race | Of linear |\n|--:|--:|--:|--:|--:|"
    );
    let mut of_one = None;
    for count in std::env::args().skip(1).map(|it| it.parse().expect("a number of workers")) {
        let [whole, middle] =
            with_workers(&server, count, WAIT, |remote, writer| rates(remote, writer, TRIALS_PER_WORKER * count))?;
        let [whole_share, middle_share] = of_one
            .get_or_insert([whole, middle].map(|rate| rate / count as f64))
            .map(|rate| 100.0 / (rate * count as f64));
        println!(
            "| {count} | {middle:.1} | {:.0}% | {whole:.1} | {:.0}% |",
            middle * middle_share,
            whole * whole_share
        );
    }
    Ok(())
}
