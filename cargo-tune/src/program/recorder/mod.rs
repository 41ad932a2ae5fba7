//! The code that counts and times a kernel's calls inside the user's program. Each hook has a copy of its text.
//!
//! It writes to a file that all threads and processes map, so whatever ends the program loses nothing. It stands among
//! the user's items, perhaps in a crate without `std`, and so names that only through this module.

extern crate std;

mod argument;
pub mod layout;
mod mapping;
mod probe;
mod site;
mod table;

pub use self::argument::{Argument, Arguments};
pub use self::site::Site;
