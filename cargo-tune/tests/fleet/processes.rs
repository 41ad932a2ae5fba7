//! Servers and workers, each of which ends with its test.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use autotune_tests::{eventually, send_signal};
use tempfile::TempDir;
use tune_fleet::{Hardware, Perform, Worker};

pub const KEY: &str = "bench";

pub struct Process {
    child: Child,
    folder: TempDir,
}

impl Process {
    /// It gets a temporary folder of its own, and so a measuring lock.
    pub fn start(command: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let output = File::create(folder.path().join("output")).unwrap();
        command.env("TMPDIR", folder.path()).stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
        let child = command.spawn().unwrap_or_else(|cause| panic!("{command:?}: {cause}; run scripts/test"));
        Self { child, folder }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.folder.path().join("output")).unwrap()
    }

    /// Waits until it prints `words`, and returns the rest of that line.
    pub fn says(&mut self, words: &str) -> String {
        let child = std::cell::RefCell::new(&mut self.child);
        let output = || fs::read_to_string(self.folder.path().join("output")).unwrap();
        let rest = || Some(output().split_once(words)?.1.split_once('\n')?.0.to_owned());
        eventually(words, &|| rest().is_some() || child.borrow_mut().try_wait().unwrap().is_some());
        rest().unwrap_or_else(|| panic!("it ended without `{words}`:\n{}", output()))
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: &str) {
        send_signal(signal, &self.id().to_string());
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }

    /// The names in its temporary folder that start with `prefix`.
    pub fn leftovers(&self, prefix: &str) -> usize {
        let names = fs::read_dir(self.folder.path()).unwrap().flatten().map(|entry| entry.file_name());
        names.filter(|name| name.to_string_lossy().starts_with(prefix)).count()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("process {} printed:\n{}", self.id(), self.output());
        }
    }
}

/// `cargo tune` outside any package, with `variables` as `NAME=value` words.
pub fn tune(variables: &str, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-tune"));
    command.current_dir(std::env::temp_dir()).args(arguments.split_whitespace());
    command.envs(variables.split_whitespace().filter_map(|word| word.split_once('=')));
    command
}

pub struct Server {
    pub url: String,
    pub port: String,
    process: Option<Process>,
    folder: TempDir,
}

impl Server {
    pub fn start(configuration: &str) -> Self {
        let mut server =
            Self { url: String::new(), port: "-1".into(), process: None, folder: tempfile::tempdir().unwrap() };
        server.restart(configuration, false);
        server
    }

    pub fn minor_version() -> u32 {
        let printed = Command::new("nats-server").arg("--version").output().unwrap().stdout;
        String::from_utf8(printed).unwrap().split('.').nth(1).unwrap().parse().unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// With `kill -9`.
    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self, configuration: &str, forgets: bool) {
        self.stop();
        if forgets {
            fs::remove_dir_all(self.path("store")).unwrap();
        }
        fs::write(self.path("conf"), configuration).unwrap();
        let mut command = Command::new("nats-server");
        command.args(["--jetstream", "--addr=127.0.0.1", &format!("--port={}", self.port)]);
        command.arg("--store_dir").arg(self.path("store")).arg("--config").arg(self.path("conf"));
        let process = self.process.insert(Process::start(&mut command));
        self.port = process.says("Listening for client connections on 127.0.0.1:");
        process.says("Server is ready");
        self.url = format!("nats://127.0.0.1:{}", self.port);
    }

    pub fn log(&self) -> String {
        self.process.as_ref().unwrap().output()
    }

    pub fn worker(&self, variables: &str) -> Process {
        let mut worker = Process::start(&mut tune(variables, &format!("worker --server {} --key {KEY}", self.url)));
        worker.says("serving");
        worker
    }

    /// One on a thread, which ends when the server's folder is removed.
    pub fn scripted_worker(&self, hardware: Hardware, mut script: impl Perform + Send + 'static) {
        let (url, folder) = (self.url.clone(), self.path(&format!("worker{}", fastrand::u64(..))));
        std::thread::spawn(move || {
            fs::create_dir(&folder).unwrap();
            let worker = Worker::join(&url, KEY, hardware, &|_| (), &|_| ()).unwrap();
            worker.serve(&folder, &mut script, &|| !folder.exists()).unwrap();
        });
    }

    /// Does `work` as a client that is not ours.
    pub fn directly<T>(
        &self,
        options: async_nats::ConnectOptions,
        work: impl AsyncFnOnce(async_nats::Client) -> T,
    ) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { work(options.connect(&self.url).await.unwrap()).await })
    }
}
