//! Compiled code in one context, and its launches.

use core::ffi::{c_int, c_void};
use std::ffi::CString;
use std::string::String;
use std::sync::{Mutex, PoisonError};
use std::vec::Vec;
use std::{format, vec};

use super::driver::Handle;
use super::launch::Shape;
use super::{Action, Error, ErrorKind, Gpu, Launch, Plan, Result, Value};

/// The shared memory that a block gets without opting in to more.
const DEFAULT_SHARED: u32 = 48 << 10;
/// The statuses of an image that this GPU or driver cannot take.
const UNUSABLE: [u32; 6] = [200, 209, 218, 221, 222, 223];

#[derive(Clone, Copy)]
struct Function {
    handle: Handle,
    /// What its registers and its `__launch_bounds__` allow.
    most_threads: u32,
    registers: u32,
    shared_bytes: u32,
    has_opted_in: bool,
}

/// It is never unloaded, since launches may be pending.
pub struct Module {
    gpu: &'static Gpu,
    handle: Handle,
    functions: Mutex<Vec<(String, Function)>>,
}

impl Module {
    /// Loads a cubin or PTX.
    ///
    /// # Safety
    /// The current context is of `gpu`, and NVRTC made `image`.
    pub unsafe fn load(gpu: &'static Gpu, image: &[u8]) -> Result<Self> {
        // A cubin is read in place, so it is aligned. PTX must end in a zero.
        let (mut words, mut handle) = (vec![0u64; image.len() / 8 + 1], Handle::default());
        let loaded = unsafe {
            words.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(image.as_ptr(), image.len());
            gpu.driver.load_module(&mut handle, words.as_ptr().cast())
        };
        loaded.map_err(|cause| match cause.kind() {
            ErrorKind::Driver(status) if UNUSABLE.contains(&status) => {
                let remedy = "update the driver, or run `cargo tune` on this model of GPU";
                Error::new(ErrorKind::Code, format!("the driver refuses its code: {cause}; {remedy}"))
            }
            _ => cause,
        })?;
        Ok(Self { gpu, handle, functions: Mutex::default() })
    }

    fn find(&self, name: &str) -> Result<Function> {
        let (driver, mut handle) = (self.gpu.driver, Handle::default());
        // SAFETY: the module is loaded.
        unsafe { driver.function(&mut handle, self.handle, CString::new(name).unwrap_or_default().as_ptr())? };
        // The numbers are those of `CUfunction_attribute`.
        let attribute = |number| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { driver.function_attribute(&mut value, number, handle) }.map(|()| value as u32)
        };
        let (most_threads, shared_bytes, registers) = (attribute(0)?, attribute(1)?, attribute(4)?);
        Ok(Function { handle, most_threads, registers, shared_bytes, has_opted_in: false })
    }

    /// The function of `launch`, if the GPU can run it in that shape.
    fn admit(&self, launch: &Launch<'_>) -> Result<Handle> {
        const MAX_DYNAMIC_SHARED: c_int = 8;
        let mut functions = self.functions.lock().unwrap_or_else(PoisonError::into_inner);
        let position = functions.iter().position(|(name, _)| name == launch.function).unwrap_or(functions.len());
        if position == functions.len() {
            functions.push((launch.function.into(), self.find(launch.function)?));
        }
        let (function, device) = (&mut functions[position].1, &self.gpu.device);
        if let Some(excess) = excess(function, &launch.shape, device) {
            return Err(Error::new(ErrorKind::Limits, excess));
        }
        if !function.has_opted_in && launch.shape.shared_bytes as u32 + function.shared_bytes > DEFAULT_SHARED {
            let room = (device.shared_per_block - function.shared_bytes) as c_int;
            // SAFETY: it takes no pointers.
            unsafe { self.gpu.driver.set_function_attribute(function.handle, MAX_DYNAMIC_SHARED, room)? };
            function.has_opted_in = true;
        }
        Ok(function.handle)
    }

    /// Puts one launch on the `CUstream`, unless its grid is empty.
    ///
    /// # Safety
    /// The module's context is current and the stream's, and the kernel is sound with these parameters.
    pub unsafe fn launch(&self, launch: &Launch<'_>, stream: usize) -> Result<()> {
        if launch.shape.grid.contains(&0) { Ok(()) } else { unsafe { self.enqueue(launch, &[], Handle(stream)) } }
    }

    unsafe fn enqueue(&self, launch: &Launch<'_>, scratch: &[u64], stream: Handle) -> Result<()> {
        fn at<T>(value: &T) -> *const c_void {
            core::ptr::from_ref(value).cast()
        }
        let function = self.admit(launch)?;
        let pointer = |value: &Value| match value {
            Value::Integer(value) => at(value),
            Value::F32(value) => at(value),
            Value::F64(value) => at(value),
            Value::Slice { address, .. } => at(address),
            Value::At(start) => *start,
            Value::Scratch(number) => at(&scratch[*number]),
        };
        let mut pointers: Vec<_> = launch.parameters.iter().map(pointer).collect();
        let Shape { grid, block, shared_bytes } = launch.shape;
        let ([x, y, z], [u, v, w]) = (grid.map(|it| it as u32), block.map(|it| it as u32));
        let (shared, extra) = (shared_bytes as u32, core::ptr::null_mut());
        unsafe { self.gpu.driver.launch(function, x, y, z, u, v, w, shared, stream, pointers.as_mut_ptr(), extra) }
    }

    /// Puts all that `plan` says on the `CUstream`. If any of it is refused, nothing is.
    ///
    /// # Safety
    /// The module's context is current and the stream's, and the plan was made with its code for such arguments.
    pub unsafe fn run(&self, plan: &Plan, arguments: &[Value], stream: usize) -> Result<()> {
        plan.unfold(arguments, &mut |action| match action {
            Action::Launch(launch) => self.admit(&launch).map(drop),
            Action::Scratch { .. } => Ok(()),
        })?;
        let (gpu, stream, mut scratch) = (self.gpu, Handle(stream), Vec::new());
        let result = plan.unfold(arguments, &mut |action| match action {
            Action::Scratch { bytes } => unsafe { gpu.reserve(bytes, stream) }.map(|address| scratch.push(address)),
            Action::Launch(launch) => unsafe { self.enqueue(&launch, &scratch, stream) },
        });
        scratch.into_iter().map(|address| unsafe { gpu.release(address, stream) }).fold(result, Result::and)
    }
}

/// The limit that a launch passes, in words.
fn excess(function: &Function, shape: &Shape, device: &super::Device) -> Option<String> {
    let Shape { grid, block, shared_bytes } = *shape;
    let fits = |extents: [i64; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis].into()).contains(&extents[axis]));
    let threads = block.iter().fold(1, |all: i64, &extent| all.saturating_mul(extent));
    let shared = shared_bytes.saturating_add(function.shared_bytes.into());
    Some(if threads > device.threads_per_block.into() {
        format!("its block has {threads} threads, and the GPU allows {}", device.threads_per_block)
    } else if !fits(block, device.largest_block) {
        format!("its block is {block:?}, and the GPU allows 1 up to {:?}", device.largest_block)
    } else if !fits(grid, device.largest_grid) {
        format!("its grid is {grid:?}, and the GPU allows 1 up to {:?}", device.largest_grid)
    } else if threads > function.most_threads.into() {
        let Function { registers, most_threads, .. } = function;
        format!("its block has {threads} threads, and its {registers} registers and its bounds allow {most_threads}")
    } else if shared_bytes < 0 || shared > device.shared_per_block.into() {
        format!("it needs {shared} bytes of shared memory, and the GPU allows {}", device.shared_per_block)
    } else {
        return None;
    })
}
