//! Compiles generated code into static libraries, each of which is kept under a digest of what it is made of.
//!
//! A library is linked like one more object of the user's crate: it calls the same runtime and the same `std`.
//! Link-time optimisation would hide those from it, so there the code is compiled with the crate instead.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{env, io, thread};

use tune_base::replay::{Rustc, UNCHECKED};
use tune_base::{Arguments, digest, digest_bytes};
use tune_syntax::{BAKED_FOLDER, LIBRARY_FOLDER};

/// A library that no build has used for this long is removed.
const MAX_UNUSED: Duration = Duration::from_secs(7 * 24 * 3600);
/// As for a trial, so that the code is that which was measured.
const OPTIONS: [&str; 7] = [
    "--crate-type=rlib",
    "--edition=2024",
    "-Copt-level=3",
    "-Ccodegen-units=1",
    "-Cembed-bitcode=no",
    "--cap-lints=allow",
    "--error-format=short",
];

pub struct Libraries {
    folder: PathBuf,
    program: String,
    arguments: Vec<String>,
    /// A digest of all that a library depends on but its source.
    identity: String,
    package: String,
    waiting: Arc<Mutex<VecDeque<Job>>>,
    /// Starts a thread for each job slot that Cargo can spare.
    slots: Option<jobserver::HelperThread>,
}

/// One that may still be compiling.
pub struct Library {
    pub name: String,
    built: Option<Receiver<io::Result<()>>>,
}

struct Job {
    rustc: Command,
    source: String,
    path: PathBuf,
    built: Sender<io::Result<()>>,
}

impl Libraries {
    /// `None` unless this is an optimised compilation that can link them, and that the build script has told where they are.
    pub fn open(rustc: &Rustc, slots: Option<jobserver::Client>) -> Option<Self> {
        let folder = Path::new(&env::var_os(BAKED_FOLDER)?).with_file_name(LIBRARY_FOLDER);
        let is_searched = rustc.arguments.values("-Lnative").any(|path| Path::new(path) == folder);
        if !is_searched || !rustc.arguments.is_final_code() || !rustc.arguments.is_optimised() {
            return None;
        }
        let external = || rustc.arguments.values("--extern");
        let runtime = external().find_map(|entry| entry.strip_prefix(&rustc.dependency)?.strip_prefix('='))?;
        // Its metadata names this rustc, and has a digest of the runtime's code.
        let runtime = Path::new(runtime).with_extension("rmeta");
        let mut arguments = code_options(&rustc.arguments);
        let identity = digest(&format!("{arguments:?} {}", digest_bytes(&fs::read(&runtime).ok()?)));

        arguments.push(format!("--extern=autotune={}", runtime.display()));
        // Cargo marks the crates of a standard library that it has built itself.
        let standard = external().filter(|entry| entry.split(['=', ':', ',']).any(|word| word == "noprelude"));
        arguments.extend(standard.map(|entry| format!("--extern={entry}")));
        let is_path = |word: &&String| ["-L", "--sysroot", "--remap-path"].iter().any(|start| word.starts_with(start));
        arguments.extend(rustc.arguments.0.iter().filter(is_path).cloned());
        let waiting = Arc::<Mutex<_>>::default();
        let shared = waiting.clone();
        let with_slot = move |slot: io::Result<jobserver::Acquired>| {
            let waiting = shared.clone();
            thread::spawn(move || slot.map(|_held| run_jobs(&waiting)));
        };
        let slots = slots.and_then(|client| client.into_helper_thread(with_slot).ok());
        let package = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"].map(|name| env::var(name).unwrap_or_default()).join(" ");
        Some(Self { folder, program: rustc.program.clone(), arguments, identity, package, waiting, slots })
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Tells the symbols of this package from those of others in the same program.
    pub fn package(&self) -> &str {
        &self.package
    }

    /// rustc finds it by this name on every target.
    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("lib{name}.a"))
    }

    /// Whether the library is there. It then counts as used.
    pub fn reuse(&self, name: &str) -> bool {
        File::options().append(true).open(self.path(name)).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
    }

    /// `source` holds one module of the kernel with the name `kernel`.
    pub fn start(&self, kernel: &str, source: &str) -> Library {
        let name = format!("autotune_{}", digest(&format!("{} {source}", self.identity)));
        if self.reuse(&name) {
            return Library { name, built: None };
        }
        let mut rustc = Command::new(&self.program);
        // A profiler shows the crate's name before that of each variant.
        let readable = kernel.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        rustc.args(&self.arguments).args([format!("--crate-name=autotune_{readable}"), format!("-Cmetadata={name}")]);
        let source = format!("#![cfg_attr(target_os = \"none\", no_std)]\n{source}");
        let (built, receiver) = mpsc::channel();
        self.waiting.lock().expect("no job panics").push_back(Job { rustc, source, path: self.path(&name), built });
        self.slots.iter().for_each(|slots| slots.request_token());
        Library { name, built: Some(receiver) }
    }

    /// Waits for the library, and gives its name.
    pub fn finish(&self, Library { name, built }: Library) -> io::Result<String> {
        // The rustc that waits for this answer holds a slot.
        run_jobs(&self.waiting);
        built.map_or(Ok(()), |built| built.recv().map_err(io::Error::other)?).map(|()| name)
    }
}

/// Those of the crate's options that say what code to make, and for which target.
fn code_options(arguments: &Arguments) -> Vec<String> {
    let own = ["-Cmetadata", "-Coverflow-checks", "-Clink-arg", "-Clink-args", "-Clinker", "-Crpath"];
    let mut words = arguments.clone().without_outputs().without_optimisation().without(&own).0;
    words.retain(|word| ["-C", "-Z", "--target="].iter().any(|start| word.starts_with(start)));
    words.extend(OPTIONS.into_iter().chain(UNCHECKED).map(str::to_owned));
    words
}

fn run_jobs(waiting: &Mutex<VecDeque<Job>>) {
    let next = || waiting.lock().expect("no job panics").pop_front();
    while let Some(Job { rustc, source, path, built }) = next() {
        // Another compilation of the package may be building the same library.
        let drafts = path.with_extension(format!("{}-{:?}", std::process::id(), thread::current().id()));
        let _ = built.send(compile(rustc, &source, &drafts).and_then(|draft| fs::rename(draft, path)));
        let _ = fs::remove_dir_all(drafts);
    }
}

fn compile(mut rustc: Command, source: &str, folder: &Path) -> io::Result<PathBuf> {
    let (input, output) = (folder.join("kernel.rs"), folder.join("libkernel.rlib"));
    fs::create_dir_all(folder)?;
    fs::write(&input, source)?;
    // Read from the standard input, the source leaves no path in the program.
    rustc.arg("-").stdin(File::open(&input)?).arg("-o").arg(&output);
    let finished = rustc.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").output()?;
    if !finished.status.success() {
        let printed = String::from_utf8_lossy(&finished.stderr);
        let error = printed.lines().find(|line| line.contains("error"));
        return Err(io::Error::other(error.map_or(format!("rustc ended with {}", finished.status), str::to_owned)));
    }
    // An rlib is an archive in the target's own format. Its members are copied into the user's rlib, where its metadata
    // must not pass for that crate's. The member's header comes before any code.
    let mut archive = fs::read(&output)?;
    if let Some(at) = archive.windows(9).position(|name| name == b"lib.rmeta") {
        archive[at..at + 9].copy_from_slice(b"kernel.md");
    }
    fs::write(&output, archive).map(|()| output)
}

/// Removes from a folder of libraries what builds have stopped using.
pub fn remove_unused(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let used =
        Vec::from_iter(entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))));
    // Counted from the last build, so that a pause in the work costs nothing.
    let Some(last) = used.iter().map(|(time, _)| *time).max() else { return };
    for (_, path) in used.into_iter().filter(|(time, _)| *time + MAX_UNUSED < last) {
        let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    }
}
