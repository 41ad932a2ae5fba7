//! The calls of the CUDA driver that kernels and the harness need, loaded at run time. All are in CUDA 11.2.

use core::ffi::{CStr, c_char, c_int, c_uint, c_void};
use core::ptr::null;
use std::format;
use std::sync::OnceLock;

use super::library::Library;
use super::{Error, ErrorKind, Result};

/// A context, stream, module, function, event or pool.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    pub allocation_type: c_int,
    pub handle_types: c_int,
    pub location_type: c_int,
    pub device: c_int,
    pub security: usize,
    pub reserved: [u8; 64],
}

/// Declares `Driver`, with a method for each call that turns its status into a `Result`.
macro_rules! driver {
    ($($name:ident = $symbol:literal ($($argument:ident: $type:ty),*);)*) => {
        pub struct Driver {
            $($name: unsafe extern "system" fn($($type),*) -> c_uint,)*
        }

        #[allow(dead_code, reason = "some calls serve the harness alone")]
        #[allow(clippy::too_many_arguments, clippy::missing_transmute_annotations)]
        impl Driver {
            fn bind(library: Library) -> Result<Self> {
                // SAFETY: each symbol has the type that `cuda.h` gives it.
                Ok(Self { $($name: unsafe { core::mem::transmute(symbol(library, $symbol)?) },)* })
            }

            $(pub unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                match unsafe { (self.$name)($($argument),*) } {
                    0 => Ok(()),
                    status => Err(self.error($symbol, status)),
                }
            })*
        }
    };
}

driver! {
    init = c"cuInit" (flags: c_uint);
    error_name = c"cuGetErrorName" (status: c_uint, name: &mut *const c_char);
    error_string = c"cuGetErrorString" (status: c_uint, text: &mut *const c_char);
    device_count = c"cuDeviceGetCount" (count: &mut c_int);
    device = c"cuDeviceGet" (device: &mut c_int, ordinal: c_int);
    device_name = c"cuDeviceGetName" (name: *mut u8, length: c_int, device: c_int);
    device_attribute = c"cuDeviceGetAttribute" (value: &mut c_int, attribute: c_int, device: c_int);
    device_memory = c"cuDeviceTotalMem_v2" (bytes: &mut usize, device: c_int);
    memory_info = c"cuMemGetInfo_v2" (free: &mut usize, total: &mut usize);
    retain_context = c"cuDevicePrimaryCtxRetain" (context: &mut Handle, device: c_int);
    set_context = c"cuCtxSetCurrent" (context: Handle);
    load_module = c"cuModuleLoadData" (module: &mut Handle, image: *const c_void);
    function = c"cuModuleGetFunction" (function: &mut Handle, module: Handle, name: *const c_char);
    function_attribute = c"cuFuncGetAttribute" (value: &mut c_int, attribute: c_int, function: Handle);
    set_function_attribute = c"cuFuncSetAttribute" (function: Handle, attribute: c_int, value: c_int);
    launch = c"cuLaunchKernel" (
        function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: Handle, parameters: *mut *const c_void, extra: *mut *mut c_void
    );
    allocate = c"cuMemAlloc_v2" (address: &mut u64, bytes: usize);
    free = c"cuMemFree_v2" (address: u64);
    create_pool = c"cuMemPoolCreate" (pool: &mut Handle, properties: &PoolProperties);
    set_pool_attribute = c"cuMemPoolSetAttribute" (pool: Handle, attribute: c_int, value: &mut u64);
    allocate_on = c"cuMemAllocFromPoolAsync" (address: &mut u64, bytes: usize, pool: Handle, stream: Handle);
    free_on = c"cuMemFreeAsync" (address: u64, stream: Handle);
    fill = c"cuMemsetD8Async" (address: u64, byte: u8, bytes: usize, stream: Handle);
    upload = c"cuMemcpyHtoDAsync_v2" (to: u64, from: *const u8, bytes: usize, stream: Handle);
    download = c"cuMemcpyDtoHAsync_v2" (to: *mut u8, from: u64, bytes: usize, stream: Handle);
    copy = c"cuMemcpyDtoDAsync_v2" (to: u64, from: u64, bytes: usize, stream: Handle);
    create_stream = c"cuStreamCreate" (stream: &mut Handle, flags: c_uint);
    synchronize = c"cuStreamSynchronize" (stream: Handle);
    create_event = c"cuEventCreate" (event: &mut Handle, flags: c_uint);
    record = c"cuEventRecord" (event: Handle, stream: Handle);
    elapsed = c"cuEventElapsedTime" (milliseconds: &mut f32, start: Handle, end: Handle);
}

/// A toolkit's `libcuda.so` may be a stub for linking, so it comes last.
const NAMES: &[&CStr] = if cfg!(windows) { &[c"nvcuda.dll"] } else { &[c"libcuda.so.1", c"libcuda.so"] };

fn symbol(library: Library, name: &CStr) -> Result<*mut c_void> {
    let lacking = || format!("the CUDA driver lacks `{}`; install version 525 or later", name.to_string_lossy());
    library.find(name).ok_or_else(|| Error::new(ErrorKind::Missing, lacking()))
}

impl Driver {
    /// Loaded and initialised.
    pub fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        DRIVER.get_or_init(Self::load).as_ref().map_err(Error::clone)
    }

    fn load() -> Result<Self> {
        let missing = |message| Error::new(ErrorKind::Missing, message);
        // SAFETY: loading the driver runs only its own initialisers.
        let library = unsafe { Library::open(NAMES) }.ok_or_else(|| {
            let name = NAMES[0].to_string_lossy();
            missing(format!("the CUDA driver ({name}) was not found; install NVIDIA's driver, version 525 or later"))
        })?;
        let driver = Self::bind(library)?;
        // SAFETY: it takes no pointers.
        unsafe { driver.init(0) }.map_err(|cause| missing(format!("the CUDA driver finds no GPU: {cause}")))?;
        Ok(driver)
    }

    fn error(&self, call: &CStr, status: c_uint) -> Error {
        let [name, text] = [self.error_name, self.error_string].map(|describe| {
            let mut text = null();
            // SAFETY: the driver gives a string that lives as long as it does, or leaves null.
            unsafe { (describe(status, &mut text) == 0 && !text.is_null()).then(|| CStr::from_ptr(text)) }
                .map_or("unknown".into(), CStr::to_string_lossy)
        });
        Error::new(ErrorKind::Driver(status), format!("{}: {text} ({name}, {status})", call.to_string_lossy()))
    }
}
