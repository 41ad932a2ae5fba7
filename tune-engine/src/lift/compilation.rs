//! The compilation that has loaded the macro, and the further ones that give the LLVM IR of its kernels.

use std::cell::{OnceCell, RefCell};
use std::fs;
use std::path::Path;

use tune_base::replay::{Rustc, UNCHECKED};
use tune_base::wire::Wire;
use tune_core::{Error, Result, digest};
use tune_lift::{Compiled, compile_in_rounds};
use tune_loops::Isa;
use tune_syntax::loops::{Request, Round};

pub struct Compilation {
    pub rustc: Rustc,
    compiled: [OnceCell<Result<Compiled>>; Replay::COUNT],
    /// What the kernels have said in the first replay that they will ask.
    requests: RefCell<String>,
    levels: OnceCell<Vec<Isa>>,
}

/// One of the further compilations.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Replay {
    /// Whether kernels offer their regions.
    pub has_regions: bool,
    /// Whether it only confirms that the crate compiles to the same again.
    pub is_repeat: bool,
    /// Whether it drops the profile's checks, for code whose integers always wrap.
    pub is_unchecked: bool,
}

impl Replay {
    pub const COUNT: usize = 8;

    pub fn number(self) -> usize {
        let flags = [self.has_regions, self.is_repeat, self.is_unchecked];
        flags.into_iter().fold(0, |number, flag| 2 * number + usize::from(flag))
    }
}

impl Compilation {
    pub fn new(rustc: Rustc) -> Self {
        let (compiled, requests, levels) = Default::default();
        Self { rustc, compiled, requests, levels }
    }

    /// Cargo silences the warnings of a package that it fetched.
    pub fn is_quiet(&self) -> bool {
        self.rustc.arguments.values("--cap-lints").any(|level| level == "allow")
    }

    fn external_crates(&self) -> impl Iterator<Item = &Path> {
        self.rustc.arguments.values("--extern").filter_map(|entry| Some(Path::new(entry.split_once('=')?.1)))
    }

    /// It changes whenever a dependency is compiled again.
    pub fn dependencies(&self) -> String {
        let times = self.external_crates().map(|file| fs::metadata(file).and_then(|file| file.modified()).ok());
        digest(&format!("{:?}", Vec::from_iter(times)))
    }

    /// Those that the target's CPUs may have.
    pub fn levels(&self) -> &[Isa] {
        self.levels.get_or_init(|| {
            let options = ["--target", "-Ctarget-cpu", "-Ctarget-feature"];
            let words = options
                .into_iter()
                .flat_map(|name| self.rustc.arguments.values(name).map(move |value| format!("{name}={value}")));
            let printed = self.rustc.command().arg("--print=cfg").args(words).output().map(|output| output.stdout);
            let printed = String::from_utf8_lossy(&printed.unwrap_or_default()).replace('"', "");
            let values = |name: &'static str| printed.lines().filter_map(move |line| line.strip_prefix(name));
            Isa::levels(values("target_arch=").next().unwrap_or_default(), &Vec::from_iter(values("target_feature=")))
        })
    }

    /// Whether it may call procedural macros other than autotune's. Those need not expand alike each time.
    pub fn has_other_crates(&self) -> bool {
        let mut files = self.external_crates().filter_map(Path::file_name);
        files.any(|name| !name.to_string_lossy().starts_with("libautotune-"))
    }

    /// The requests that are to come, once a replay has shown them. Each is given only once.
    pub fn take_requests(&self) -> Vec<Request> {
        let text = self.requests.take();
        let mut rest = &*text;
        std::iter::from_fn(|| Request::take(&mut rest)).collect()
    }

    pub fn compiled(&self, replay: Replay) -> Result<&Compiled> {
        self.compiled[replay.number()].get_or_init(|| self.compile(replay)).as_ref().map_err(Error::clone)
    }

    fn compile(&self, replay: Replay) -> Result<Compiled> {
        compile_in_rounds(|errors, options| {
            let round = Round { has_regions: replay.has_regions, errors: errors.to_vec() };
            let mut options = options.to_vec();
            if replay.is_unchecked {
                options.extend(UNCHECKED.map(str::to_owned));
            }
            let replayed = self.rustc.replay(&round.encode(), &options).map_err(Error::new)?;
            if replay == Replay::default() {
                self.requests.replace(replayed.requests);
            }
            Ok(replayed.text)
        })
    }
}
