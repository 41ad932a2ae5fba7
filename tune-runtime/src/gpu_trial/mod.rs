//! Lets the harnesses of loop and knob kernels try variants that run on a GPU.
//!
//! Such a variant is a [`TrialFile`], which a request names in a first line `with PATH`. To either harness it is a
//! function on the host's slices, which `perform` copies to the GPU and back. So inputs and checks stay theirs, and
//! only the times and the faults in their replies are replaced.
//!
//! A variant that passes a limit of the GPU is a build error, and is never launched. One that writes to an input, or
//! within 4 KiB of a slice, is a wrong answer, and an illegal access is a crash.

mod resident;
mod timer;

use std::boxed::Box;
use std::collections::BTreeMap;
use std::format;
use std::string::{String, ToString};
use std::sync::{Mutex, MutexGuard};
use std::vec::Vec;

pub use self::resident::{Argument, HostSlice};
use self::resident::{Enqueue, Resident};
use self::timer::GpuTimer;
use crate::DEVICE_VARIABLE;
use crate::gpu::{Error, ErrorKind, Launch, Module, Plan, Result, TrialFile};
pub use crate::gpu::{Shape, Value};

/// A variant that is loaded.
pub struct Program {
    module: Module,
    pub(crate) words: String,
    entry: String,
}

/// What is known of the request that is being answered.
struct Current {
    variant: Option<&'static Program>,
    /// A knob kernel's.
    case: Option<usize>,
    /// The least seconds, if it is to be timed and not checked.
    timing: Option<f64>,
    seconds: f64,
    /// Why the last call did not run, or not to its end.
    fault: Option<Fault>,
}

enum Fault {
    Refused(String),
    Strayed(String),
    Crashed(String),
    /// The machine's fault, which says nothing of the variant.
    Unable(String),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error.to_string() {
            reason if error.is_of_the_machine() => Self::Unable(reason),
            reason if error.is_refusal() => Self::Refused(reason),
            reason => Self::Crashed(reason),
        }
    }
}

fn current() -> MutexGuard<'static, Current> {
    static CURRENT: Mutex<Current> =
        Mutex::new(Current { variant: None, case: None, timing: None, seconds: 0.0, fault: None });
    CURRENT.lock().expect("a panic ends the process")
}

/// Whether this process measures on a GPU.
pub(crate) fn is_on() -> bool {
    std::env::var_os(DEVICE_VARIABLE).is_some()
}

fn enter() -> Result<&'static GpuTimer, Fault> {
    GpuTimer::enter().map_err(|error| Fault::Unable(error.to_string()))
}

/// Loads the [`TrialFile`] that `read` gives, unless one of this name is loaded.
///
/// NVRTC has made it for this GPU, so only the machine can be at fault, as with a driver that is too old.
fn load(name: &str, read: impl FnOnce() -> Vec<u8>) -> Result<&'static Program, Fault> {
    static LOADED: Mutex<BTreeMap<String, &Program>> = Mutex::new(BTreeMap::new());
    let mut loaded = LOADED.lock().expect("a panic ends the process");
    if !loaded.contains_key(name) {
        let bytes = read();
        let TrialFile { words, entry, cubin } = TrialFile::read(&bytes).expect("the tuner wrote it");
        // SAFETY: the timer has made its context current.
        let module = unsafe { Module::load(enter()?.gpu, cubin).map_err(|error| Fault::Unable(error.to_string()))? };
        loaded.insert(name.into(), Box::leak(Box::new(Program { module, words: words.into(), entry: entry.into() })));
    }
    Ok(loaded[name])
}

/// Has a harness `answer` the request proper, given the variant that it names.
///
/// Beyond `ok` and `wrong`, a reply may be `unfit`, if nothing was launched, `crashed`, or `unable`.
pub(crate) fn around(request: &str, answer: impl FnOnce(&str, Option<&'static Program>) -> String) -> String {
    let named = request.strip_prefix("with ").and_then(|rest| rest.split_once('\n'));
    let (path, request) = named.map_or((None, request), |(path, rest)| (Some(path), rest));
    let read = |path| load(path, || std::fs::read(path).expect("the variant's file is there"));
    let words: Vec<_> = request.split(' ').collect();
    let (fault, reply) = match enter().and_then(|_| path.map(read).transpose()) {
        Ok(variant) => {
            let timing = words.last().filter(|_| words[0] == "time").and_then(|least| least.parse().ok());
            let case = words.get(1).and_then(|case| case.parse().ok());
            *current() = Current { variant, case, timing, seconds: 0.0, fault: None };
            let reply = answer(request, variant);
            (current().fault.take(), reply)
        }
        Err(fault) => (Some(fault), String::new()),
    };
    match fault {
        Some(Fault::Refused(reason)) => format!("unfit {reason}"),
        Some(Fault::Strayed(reason)) => format!("wrong {reason}"),
        Some(Fault::Crashed(reason)) => format!("crashed {reason}"),
        Some(Fault::Unable(reason)) => format!("unable {reason}"),
        None if reply.starts_with("ok") && ["check", "time"].contains(&words[0]) => format!("ok {}", current().seconds),
        None => reply,
    }
}

/// Notes how `work` ends, and says whether it succeeded. After more than a refusal nothing else is tried.
fn attempt(work: impl FnOnce() -> Result<(), Fault>) -> bool {
    if matches!(current().fault, Some(Fault::Strayed(_) | Fault::Crashed(_) | Fault::Unable(_))) {
        return false;
    }
    let fault = work().err();
    let has_succeeded = fault.is_none();
    current().fault = fault;
    has_succeeded
}

/// Runs a kernel on copies of the slices, and brings back what it wrote. For a `time` request they stay as they are.
///
/// `cold` is `None` where the time is not wanted.
unsafe fn perform(arguments: &[Argument], cold: Option<bool>, enqueue: &Enqueue<'_>) -> Result<(), Fault> {
    static TIMED: Mutex<Option<Resident>> = Mutex::new(None);
    let (timer, timing) = (enter()?, current().timing);
    let seconds = if let (Some(least), Some(cold)) = (timing, cold) {
        let mut kept = TIMED.lock().expect("a panic ends the process");
        let resident = match kept.take().filter(|resident| resident.is_of(arguments)) {
            Some(resident) => kept.insert(resident),
            None => kept.insert(unsafe { Resident::new(timer, arguments)? }),
        };
        resident.run(arguments, enqueue)?;
        resident.time(arguments, enqueue, least, cold)?
    } else {
        let resident = unsafe { Resident::new(timer, arguments)? };
        resident.run(arguments, enqueue)?;
        unsafe { resident.fetch()? }.map_err(Fault::Strayed)?;
        let Some(cold) = cold else { return Ok(()) };
        resident.time(arguments, enqueue, 0.0, cold)?
    };
    current().seconds = seconds;
    Ok(())
}

/// Runs a loop kernel's variant, and says whether it ran.
pub(crate) unsafe fn run_plan(program: &Program, arguments: &[Argument], cold: Option<bool>) -> bool {
    attempt(|| {
        let plan = Plan::parse(&program.entry)?;
        unsafe { perform(arguments, cold, &|values, stream| program.module.run(&plan, values, stream)) }
    })
}

/// Runs the variant of a knob kernel that the request names, or else the [`TrialFile`] `default`.
///
/// The words of a file are the position of each knob's value, from which `shape` works, then `/` and the cases that
/// it does not suit. Without a default, the arguments meet none of the kernel's constraints.
///
/// # Safety
/// The slices are valid, and those that are written are not borrowed.
pub unsafe fn run_launch(
    default: Option<&'static [u8]>,
    shape: &dyn Fn(&[usize]) -> Shape,
    arguments: &[Argument],
    cold: bool,
) {
    let numbers = |program: &Program, part: usize| -> Vec<usize> {
        let words = program.words.split('/').nth(part).unwrap_or_default().split_whitespace();
        words.map(|word| word.parse().expect("a number")).collect()
    };
    attempt(|| {
        let Current { variant, case, .. } = *current();
        let program = match (variant.filter(|it| !numbers(it, 1).contains(&case.unwrap_or_default())), default) {
            (Some(variant), _) => variant,
            (None, Some(file)) => load(&format!("{file:p}"), || file.to_vec())?,
            (None, None) => Err(Error::new(ErrorKind::Arguments, "no configuration meets its constraints"))?,
        };
        let (function, shape) = (&*program.entry, shape(&numbers(program, 0)));
        let enqueue = |parameters: &[Value], stream| unsafe {
            program.module.launch(&Launch { function, shape, parameters }, stream)
        };
        unsafe { perform(arguments, Some(cold), &enqueue) }
    });
}
