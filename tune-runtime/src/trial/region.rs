//! Stops a call of a kernel at the region that is measured, whose inputs exist only then.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::vec::Vec;

use super::{Given, Kernel};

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

/// Evaluates a case. If it is one of a region, `hand` does not return.
pub(super) fn evaluate(kernel: &Kernel, case: i64, hand: &dyn Fn(Vec<Given>)) {
    (kernel.given)(case as usize, hand);
    // The call has ended, and its region never had sizes that suit.
    if kernel.must_stay {
        TAKES_ANY_SIZES.store(true, Relaxed);
        (kernel.given)(case as usize, hand);
        panic!("the call never gets to them");
    }
}

/// Offers a region. `value` finds its value in what the closure returns.
pub fn reach<F: FnMut() -> D, D, R>(closure: &mut F, value: fn(&D) -> &R) {
    let closure = core::ptr::from_mut(closure);
    // SAFETY: the thread that made the closure waits while others call it, one at a time.
    let run = |keep: Keep<'_>| keep(core::ptr::from_ref(value(&unsafe { (*closure)() })).cast());
    // Meanwhile the region may be run on this very thread, and call the kernel again.
    TAKE.set(TAKE.take().inspect(|take| take(&mut Reached { closure: closure.cast(), run: &run })));
}
