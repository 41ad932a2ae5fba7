//! The reasons for leaving code as written that several parts of the lifter give.

use super::known::demangled;
use crate::llvm::Module;

/// A result, or the reason why the instruction at hand cannot be lifted.
pub type Lifted<T> = Result<T, String>;

pub const ENDLESS: &str = "every call panics or loops for ever; give its loops an end";
pub const MISGUESSED: &str =
    "the tuner cannot follow the counters of this loop; write it as a `for` over a range or a slice";
pub const UNCOUNTED: &str =
    "the tuner cannot tell beforehand how often this loop goes round; write it as a `for` over a range or a slice";
pub const UNEVEN: &str = "a pointer does not move by the same step in each turn; use an index";
pub const STALE: &str = "a loop swaps or replaces a vector or a slice in a way that the tuner cannot follow; swap two \
    of one length once in each turn, and use them under no other name";
pub const CAPACITY: &str = "it depends on the capacity of a vector that grows; make that with `Vec::with_capacity`";
pub const COLLECTED: &str =
    "it collects a filter, whose first element the library treats apart; `extend` a `Vec::new()` with the filter";
pub const BROKEN_OFF: &str = "a loop that may end early grows a vector; make that with `Vec::with_capacity`";
pub const MISALIGNED: &str = "it reads or writes memory as another type than it has; use a slice of that type";
pub const NESTED: &str =
    "it goes through a slice of references, enums or nested rows; keep the numbers in one slice, as in `a[i * n + j]`";
pub const RESIZED: &str = "it grows or frees a vector that it was given; borrow it as a slice";
pub const OVERFLOW_CHECK: &str =
    "it checks arithmetic on data for overflow, as `overflow-checks` does; use `wrapping_add` and its kin";

pub fn unknown_function(module: &Module<'_>, symbol: &str) -> String {
    let name = demangled(symbol);
    match name {
        _ if name.contains("raw_vec") || name.contains("__rust_realloc") => {
            "a vector grows; make it with `Vec::with_capacity` or `vec![0; n]`".into()
        }
        _ if module.defines(symbol) => {
            let name = name.rsplit("::").next().unwrap_or_default();
            format!("it calls `{name}`, which is recursive or cannot be inlined; call that outside the loops")
        }
        _ => format!("it calls `{name}`, whose code the tuner cannot see; call that outside the loops"),
    }
}

pub fn inexact_libm(symbol: &str) -> String {
    let path = demangled(symbol);
    format!(
        "generated code cannot give the last bits of `libm::{}`, which matter under `exact` and where floats decide an \
         integer; use `relaxed`, or the methods of floats",
        path.rsplit("::").next().unwrap_or_default()
    )
}

pub fn unknown_instruction(opcode: &str) -> String {
    match opcode {
        "call" | "invoke" | "tail" => {
            "it calls through a function pointer or a trait object, or has assembly; take a generic `F: Fn` instead"
                .into()
        }
        "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" => {
            "it uses an atomic, volatile or unusual access; do that outside the kernel".into()
        }
        _ => format!("rustc made a `{opcode}` instruction of it that the tuner does not know"),
    }
}

pub fn unknown_global(symbol: &str) -> String {
    let name = if symbol.starts_with('_') { format!("`{}`", demangled(symbol)) } else { "a constant".into() };
    format!(
        "it reads {name}, which is mutable, very large, in another crate or full of references; pass it as an argument"
    )
}
