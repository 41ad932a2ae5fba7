//! What a GPU that measures is like. A child process finds out, so that this one never holds a device.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tune_core::Result;

use crate::{Finished, WorkDir, roles};

/// A driver that is not kept loaded takes seconds to start.
const STARTING_TIMEOUT: Duration = Duration::from_secs(120);

/// Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    /// As records name it, such as `sm90-nvidia-h100-80gb-hbm3`.
    pub model: String,
    /// Ten times the major version, plus the minor one.
    pub capability: u32,
    pub multiprocessors: u32,
    pub shared_per_block: u32,
    pub shared_per_multiprocessor: u32,
    pub l2: u32,
    /// What was free when it was found.
    pub memory: u64,
}

/// The inner error says what is missing: the driver, or a GPU of this index.
pub type FoundGpu = std::result::Result<Gpu, String>;

impl Gpu {
    /// The one with this index on this machine. Asking takes a second, so a process asks once.
    pub fn detect(work_dir: &WorkDir, index: usize) -> Result<FoundGpu> {
        static KNOWN: Mutex<BTreeMap<usize, Result<FoundGpu>>> = Mutex::new(BTreeMap::new());
        KNOWN.lock().expect("asking does not panic").entry(index).or_insert_with(|| Self::ask(work_dir, index)).clone()
    }

    fn ask(work_dir: &WorkDir, index: usize) -> Result<FoundGpu> {
        let command = work_dir.command_for(roles::GPU_FINDER, index.to_string())?;
        Ok(match work_dir.run(command, Some(STARTING_TIMEOUT))? {
            Finished::Exited(status, output) => serde_json::from_str(output.lines().last().unwrap_or_default())
                .unwrap_or_else(|_| Err(format!("the CUDA driver fails on starting: {} ({status})", output.trim()))),
            Finished::TimedOut(limit) => Err(format!("the CUDA driver did not start within {limit:?}")),
        })
    }
}

/// The finder's life.
pub(crate) fn describe(index: usize) -> ! {
    println!("\n{}", serde_json::json!(find(index)));
    std::process::exit(0)
}

#[cfg(feature = "cuda")]
fn find(index: usize) -> FoundGpu {
    let gpu = tune_runtime::gpu::Gpu::at(index).map_err(|error| error.to_string())?;
    // Where it has no room even for a context, measuring says so.
    let (memory, device) = (gpu.free_memory().unwrap_or(gpu.device.memory), gpu.device);
    Ok(Gpu {
        model: device.model,
        capability: device.capability,
        multiprocessors: device.multiprocessors,
        shared_per_block: device.shared_per_block,
        shared_per_multiprocessor: device.shared_per_multiprocessor,
        l2: device.l2,
        memory,
    })
}

#[cfg(not(feature = "cuda"))]
fn find(_: usize) -> FoundGpu {
    Err("the program that measures was built without its `cuda` feature".into())
}
