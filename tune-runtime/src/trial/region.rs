//! Stops a call of a kernel at the region that is measured, whose inputs exist only then.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

type Take<'a> = &'a dyn Fn(&mut Reached);
/// Is shown the address of a region's value.
type Keep<'a> = &'a dyn Fn(*const u8);

static TAKES_ANY_SIZES: AtomicBool = AtomicBool::new(false);

std::thread_local! {
    static TAKE: Cell<Option<Take<'static>>> = const { Cell::new(None) };
}

/// A region that a call has got to.
pub struct Reached<'a> {
    pub closure: *mut u8,
    run: &'a dyn Fn(Keep<'_>),
}

impl Reached<'_> {
    /// Runs it as written, and shows `keep` its value.
    pub fn call(&self, keep: Keep<'_>) {
        (self.run)(keep)
    }
}

/// Runs `call`, which shows `take` the region each time that it gets there. `take` does not return once it is suited.
pub fn run_to_region(take: Take<'_>, call: impl FnOnce()) {
    // SAFETY: it is taken back before this function returns, and a panic ends the process.
    TAKE.set(Some(unsafe { core::mem::transmute::<Take<'_>, Take<'static>>(take) }));
    call();
    TAKE.set(None);
}

/// Whether any sizes will do, since a whole call has had none that a schedule can serve.
pub fn takes_any_sizes() -> bool {
    TAKES_ANY_SIZES.load(Relaxed)
}

pub(super) fn take_any_sizes() {
    TAKES_ANY_SIZES.store(true, Relaxed);
}

/// Offers a region. `value` finds its value in what the closure returns.
pub fn reach<F: FnMut() -> D, D, R>(closure: &mut F, value: fn(&D) -> &R) {
    let closure = core::ptr::from_mut(closure);
    // SAFETY: the thread that made the closure waits while others call it, one at a time.
    let run = |keep: Keep<'_>| keep(core::ptr::from_ref(value(&unsafe { (*closure)() })).cast());
    TAKE.get().inspect(|take| take(&mut Reached { closure: closure.cast(), run: &run }));
}
