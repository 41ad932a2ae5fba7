//! Runs a plan on the CPU's stand-in for a GPU, in the memory of the harness that holds the body as written.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::path::Path;
use std::process::Command;
use std::{fs, ptr};

use libloading::Library;
use tune_loops::cuda::Program;
use tune_runtime::gpu::{Action, Launch, Plan, Value};

const ENTRY: &str = "extern \"C\" __global__";
const PAGE: usize = 1 << 16;
/// A call with more is declined. Each costs about a microsecond, however little it has to do.
const MAX_THREADS: i64 = 100_000;

/// As `tune_runtime::trial` has it.
#[repr(C)]
pub struct Argument {
    start: *mut u8,
    size: i64,
    float: f64,
    _wish: *mut (),
}

/// Several programs as one source, each with its plan.
pub fn together(programs: &[Program]) -> (String, Vec<String>) {
    let (mut source, mut plans) = (String::new(), Vec::new());
    for (number, program) in programs.iter().enumerate() {
        let (prelude, functions) = program.source.split_at(program.source.find(ENTRY).unwrap_or(program.source.len()));
        source += if number == 0 { prelude } else { "" };
        source += &functions.replace(") launch", &format!(") variant{number}_launch"));
        plans.push(program.plan.replace("launch launch", &format!("launch variant{number}_launch")));
    }
    (source, plans)
}

pub fn build(source: &str, library: &Path, is_optimised: bool) -> Library {
    let names = source.split(") variant").skip(1).map(|rest| format!("variant{}", rest.split('(').next().unwrap()));
    let (file, script) = (library.with_extension("cu"), autotune_tests::repository().join("tests/standin/build"));
    fs::write(&file, source).unwrap();
    // NVRTC takes signed overflow for impossible, so here it traps.
    let flags = ["--", if is_optimised { "-O1" } else { "-O0" }, "-fsanitize=signed-integer-overflow"];
    let output = Command::new(script).arg(file).arg(library).args(names).args(flags).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // SAFETY: it runs nothing when it is loaded.
    unsafe { Library::new(library) }.unwrap()
}

/// Scratch memory full of NaN, which ends at a page that faults.
struct Scratch {
    pages: *mut c_void,
    room: usize,
    start: *mut u8,
}

impl Scratch {
    fn new(bytes: usize) -> Self {
        let (bytes, room) = (bytes.next_multiple_of(16), bytes.next_multiple_of(PAGE));
        // SAFETY: all of it lies in the new mapping.
        unsafe {
            let pages = libc::mmap(ptr::null_mut(), room + PAGE, 0, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
            assert_eq!(libc::mprotect(pages, room, libc::PROT_READ | libc::PROT_WRITE), 0);
            let start = pages.cast::<u8>().add(room - bytes);
            start.write_bytes(0xff, bytes);
            Self { pages, room, start }
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: it is this one's own mapping.
        unsafe { libc::munmap(self.pages, self.room + PAGE) };
    }
}

/// What [`entry`] runs, and what became of that.
pub struct Device {
    pub library: Library,
    pub plan: Option<Plan>,
    pub types: Vec<&'static str>,
    pub launched: BTreeSet<String>,
    pub refusals: Vec<String>,
}

thread_local!(pub static DEVICE: RefCell<Option<Device>> = const { RefCell::new(None) });

/// What the harness takes for a variant.
pub unsafe extern "C" fn entry(arguments: *const Argument, _: bool) -> bool {
    DEVICE.with_borrow_mut(|device| {
        let Device { library, plan, types, launched, refusals } = device.as_mut().unwrap();
        // SAFETY: the harness passes one for each type.
        let arguments = unsafe { std::slice::from_raw_parts(arguments, types.len()) };
        let value = |(argument, kind): (&Argument, &&str)| match *kind {
            _ if !argument.start.is_null() => {
                Value::Slice { address: argument.start as u64, length: argument.size as usize }
            }
            "f32" => Value::F32(argument.float as f32),
            "f64" => Value::F64(argument.float),
            _ => Value::Integer(argument.size),
        };
        let (values, mut scratch) = (Vec::from_iter(arguments.iter().zip(&*types).map(value)), Vec::new());
        let (plan, mut threads) = (plan.as_ref().unwrap(), 0);
        let _ = plan.unfold(&values, &mut |action| {
            threads += if let Action::Launch(it) = action { it.shape.grid[0] * it.shape.block[0] } else { 0 };
            Ok(())
        });
        if threads > MAX_THREADS {
            return false;
        }
        let result = plan.unfold(&values, &mut |action| {
            match action {
                Action::Scratch { bytes } => scratch.push(Scratch::new(bytes)),
                Action::Launch(each) => {
                    launch(library, &each, &scratch);
                    launched.insert(each.function.to_owned());
                }
            }
            Ok(())
        });
        result.map_err(|error| refusals.push(error.to_string())).is_ok()
    })
}

fn launch(library: &Library, Launch { function, shape, parameters }: &Launch<'_>, scratch: &[Scratch]) {
    let bits = |value: &Value| match *value {
        Value::Integer(value) => value as u64,
        Value::F32(value) => value.to_bits().into(),
        Value::F64(value) => value.to_bits(),
        Value::Slice { address, .. } => address,
        Value::Scratch(number) => scratch[number].start as u64,
        Value::At(_) => unreachable!("no argument is one"),
    };
    let values: Vec<_> = parameters.iter().map(bits).collect();
    let pointers: Vec<_> = values.iter().map(ptr::from_ref).collect();
    let [grid, block] = [shape.grid, shape.block].map(|extents| extents.map(|it| u32::try_from(it).unwrap()));
    type Function = unsafe extern "C" fn(&[u32; 3], &[u32; 3], u32, *const *const u64) -> i32;
    // SAFETY: that is the stand-in's signature. A stray access meets a page that faults.
    let status = unsafe {
        let run = library.get::<Function>(format!("standin_launch_{function}")).unwrap();
        run(&grid, &block, shape.shared_bytes as u32, pointers.as_ptr())
    };
    assert_eq!(status, 0, "{function} failed with {shape:?}");
}
