//! What the tuner and a measuring process have agreed on.

use core::ffi::c_void;

/// Starts a reply, to tell it from whatever a variant prints.
pub const REPLY: &str = "@autotune ";
/// Starts a piece of the expected results, from a process that has no file to keep them in.
pub const KEPT: &str = "@autotune-kept ";

/// A harness's one export. It takes a request's text and length and a variant, and gives the reply's start and length.
pub type Serve = unsafe extern "C" fn(*const u8, &mut usize, *const c_void) -> *const u8;
