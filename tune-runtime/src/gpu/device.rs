//! What a GPU is like, and its scratch memory.

use core::ffi::{CStr, c_int};
use std::format;
use std::string::String;
use std::sync::OnceLock;
use std::vec::Vec;

use super::driver::{Driver, Handle, PoolProperties};
use super::{Error, ErrorKind, Result};

/// The pool keeps freed scratch memory up to one part in this many of the GPU's.
const KEPT_SHARE: u64 = 16;

/// A GPU's model and limits. Sizes are in bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// As records name it, such as `sm90-nvidia-h100-80gb-hbm3`.
    pub model: String,
    /// Ten times the major version, plus the minor one.
    pub capability: u32,
    pub multiprocessors: u32,
    pub threads_per_block: u32,
    /// For a function that opts in.
    pub shared_per_block: u32,
    pub shared_per_multiprocessor: u32,
    pub l2: u32,
    pub largest_block: [u32; 3],
    pub largest_grid: [u32; 3],
    pub has_pools: bool,
    pub memory: u64,
}

/// A device that this process can launch on.
pub struct Gpu {
    pub device: Device,
    pub(crate) driver: &'static Driver,
    pub(crate) id: c_int,
    pool: OnceLock<Option<Handle>>,
}

impl Gpu {
    /// The GPU with this index. No context is made.
    pub fn at(index: usize) -> Result<Self> {
        let (driver, mut count, mut id) = (Driver::get()?, 0, 0);
        // SAFETY: each call writes one integer.
        unsafe {
            driver.device_count(&mut count)?;
            if index >= count as usize {
                let message = format!("there is no GPU with the index {index}; the driver sees {count}, from 0");
                return Err(Error::new(ErrorKind::Missing, message));
            }
            driver.device(&mut id, index as c_int)?;
        }
        Self::with_id(id)
    }

    /// The bytes that other programs leave. This makes a context, which the process keeps.
    pub fn free_memory(&self) -> Result<u64> {
        let (mut context, mut free) = Default::default();
        // SAFETY: each call writes only what it is given.
        unsafe {
            self.driver.retain_context(&mut context, self.id)?;
            self.driver.set_context(context)?;
            self.driver.memory_info(&mut free, &mut 0)?;
        }
        Ok(free as u64)
    }

    /// `id` is a `CUdevice`.
    pub(crate) fn with_id(id: c_int) -> Result<Self> {
        let (driver, mut name, mut memory) = (Driver::get()?, [0; 256], 0);
        // The numbers are those of `CUdevice_attribute`.
        let attribute = |number| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { driver.device_attribute(&mut value, number, id) }.map(|()| value as u32)
        };
        // SAFETY: the name is cut to the buffer.
        unsafe {
            driver.device_name(name.as_mut_ptr(), name.len() as c_int, id)?;
            driver.device_memory(&mut memory, id)?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let capability = 10 * attribute(75)? + attribute(76)?;
        let device = Device {
            model: model(capability, &name),
            capability,
            multiprocessors: attribute(16)?,
            threads_per_block: attribute(1)?,
            shared_per_block: attribute(97)?.max(attribute(8)?),
            shared_per_multiprocessor: attribute(81)?,
            l2: attribute(38)?,
            largest_block: [attribute(2)?, attribute(3)?, attribute(4)?],
            largest_grid: [attribute(5)?, attribute(6)?, attribute(7)?],
            has_pools: attribute(115)? != 0,
            memory: memory as u64,
        };
        Ok(Self { device, driver, id, pool: OnceLock::new() })
    }

    /// The default pool gives its memory back at every synchronisation, and its settings are the program's.
    fn pool(&self) -> Option<Handle> {
        const RELEASE_THRESHOLD: c_int = 4;
        let create = || {
            // Pinned memory, on a device.
            let (allocation_type, location_type, device, reserved) = (1, 1, self.id, [0; 64]);
            let properties =
                PoolProperties { allocation_type, handle_types: 0, location_type, device, security: 0, reserved };
            let (mut pool, mut kept) = (Handle::default(), self.device.memory / KEPT_SHARE);
            // SAFETY: the threshold is 64 bits wide.
            unsafe {
                self.driver.create_pool(&mut pool, &properties).ok()?;
                self.driver.set_pool_attribute(pool, RELEASE_THRESHOLD, &mut kept).ok()?;
            }
            Some(pool)
        };
        *self.pool.get_or_init(|| self.device.has_pools.then(create).flatten())
    }

    /// Memory for what is put on `stream` until [`Self::release`].
    pub(super) unsafe fn reserve(&self, bytes: usize, stream: Handle) -> Result<u64> {
        let mut address = 0;
        match self.pool() {
            Some(pool) => unsafe { self.driver.allocate_on(&mut address, bytes.max(1), pool, stream)? },
            None => unsafe { self.driver.allocate(&mut address, bytes.max(1))? },
        }
        Ok(address)
    }

    pub(super) unsafe fn release(&self, address: u64, stream: Handle) -> Result<()> {
        match self.pool() {
            Some(_) => unsafe { self.driver.free_on(address, stream) },
            None => unsafe { self.driver.synchronize(stream).and(self.driver.free(address)) },
        }
    }
}

fn model(capability: u32, name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    format!("sm{capability}-{}", words.collect::<Vec<_>>().join("-").to_ascii_lowercase())
}
