//! A loop kernel's GPU variants as entries. See [`crate::gpu_trial`].

use std::string::String;
use std::sync::Mutex;
use std::vec::Vec;

use super::session::{self, SESSION};
use super::{Argument, Kernel, Kind, Role};
use crate::gpu_trial::{self, HostSlice, Program, Value};

type Slot = Mutex<Option<(&'static Kernel, &'static Program)>>;

static VARIANT: Slot = Mutex::new(None);
/// What gives the expected results, where the body as written is too slow.
static REFERENCE: Slot = Mutex::new(None);

/// As [`session::answer`], which it calls.
pub(super) unsafe fn answer(kernel: &'static Kernel, request: &str) -> String {
    gpu_trial::around(request, |request, program| {
        let Some(program) = program else { return unsafe { session::answer(kernel, request, None) } };
        let is_opening = request.starts_with("open");
        *if is_opening { &REFERENCE } else { &VARIANT }.lock().expect("a panic ends the process") =
            Some((kernel, program));
        if !request.starts_with("time") {
            return unsafe { session::answer(kernel, request, Some(if is_opening { reference } else { variant })) };
        }
        let mut session = SESSION.lock().expect("a panic ends the process");
        let case = &mut session.as_mut().expect("the case is open").case;
        case.restore();
        case.call(variant, false);
        "ok".into()
    })
}

unsafe extern "C" fn variant(arguments: *const Argument, _: bool) -> bool {
    unsafe { run(&VARIANT, arguments, true) }
}

unsafe extern "C" fn reference(arguments: *const Argument, _: bool) -> bool {
    unsafe { run(&REFERENCE, arguments, false) }
}

unsafe fn run(slot: &Slot, arguments: *const Argument, is_timed: bool) -> bool {
    let (kernel, program) = slot.lock().expect("a panic ends the process").expect("a request named it");
    let convert = |(position, (kind, type_name)): (usize, (&Kind, &str))| {
        let Argument { start, size, float, .. } = unsafe { *arguments.add(position) };
        let &Kind::Slice { name, leaves, is_written, bytes, .. } = kind else {
            return gpu_trial::Argument::Value(match type_name {
                "f32" => Value::F32(float as f32),
                "f64" => Value::F64(float),
                _ => Value::Integer(size),
            });
        };
        let (length, is_updated) = (size as usize, is_written && leaves.iter().any(|leaf| leaf.role != Role::Unread));
        let bytes = length * bytes;
        gpu_trial::Argument::Slice(HostSlice { name, start, length, bytes, is_written, is_updated })
    };
    let all: Vec<_> = kernel.arguments.iter().zip(program.words.split(' ')).enumerate().map(convert).collect();
    unsafe { gpu_trial::run_plan(program, &all, is_timed.then_some(kernel.cold)) }
}
