//! Answers the requests of the measuring process, and keeps the open case between them.

use std::format;
use std::string::{String, ToString};
use std::sync::Mutex;
use std::vec::Vec;

use super::cases::{self, given};
use super::interface::{Entry, Given, Kernel, Kind};
use super::memory;
use super::problem::Problem;

/// A case with its expected results, and the odd sizes on which finalists are checked too.
pub struct Session {
    pub case: Problem,
    odd: Vec<Problem>,
}

// SAFETY: a problem owns the memory behind its pointers.
unsafe impl Send for Session {}

pub static SESSION: Mutex<Option<Session>> = Mutex::new(None);

/// Answers one request of the measuring process with `ok` and numbers, or `wrong` and a reason.
///
/// | Request | Answer |
/// |---|---|
/// | `sizes CASE BYTES` | Each argument's size, or `-` where the case gives none, using at most `BYTES` |
/// | `open CASE SEED TERMS SIZE… / TERMS SIZE… \n FILE` | Seconds that `entry` took to make the expected results |
/// | `fits CASE SEED TERMS SIZE…` | 1 if the entry check passes on the case's data, else 0 |
/// | `check`, `check odd` | Seconds of one call of `entry` |
/// | `time SECONDS` | Seconds for each call of `entry`, over at least `SECONDS` |
/// | `stream SECONDS` | The same, with the largest inputs in memory and in no cache |
///
/// Without an `entry`, the body as written runs.
///
/// # Safety
/// `entry` was generated for `kernel`, and the sizes pass its entry check.
pub unsafe fn answer(kernel: &'static Kernel, request: &str, entry: Option<Entry>) -> String {
    let entry = entry.unwrap_or(kernel.original);
    let (verb, rest) = request.split_once(' ').unwrap_or((request, ""));
    let mut session = SESSION.lock().expect("a panic ends the process");
    let result = match (verb, &mut *session) {
        ("sizes", _) => Ok(sizes(kernel, &numbers(rest))),
        ("fits", _) => {
            let numbers = numbers(rest);
            let mut problem = Problem::for_timing(
                kernel,
                numbers[0] as usize,
                &numbers[2..],
                given(kernel, numbers[0]),
                numbers[1] as u64,
            );
            Ok(u8::from(problem.is_accepted()).to_string())
        }
        ("open", session) => {
            let (opened, seconds) = Session::open(kernel, rest, entry);
            *session = Some(opened);
            Ok(seconds.to_string())
        }
        ("check", Some(session)) => session.check(entry, rest == "odd").map(|seconds| seconds.to_string()),
        ("time" | "stream", Some(session)) => {
            Ok(session.case.time(entry, rest.parse().expect("seconds"), verb == "stream").to_string())
        }
        _ => panic!("unknown request `{request}`"),
    };
    result.map_or_else(|reason| format!("wrong {reason}"), |numbers| format!("ok {numbers}"))
}

fn numbers(text: &str) -> Vec<i64> {
    text.split_whitespace().map(|word| word.parse().expect("an integer")).collect()
}

fn sizes(kernel: &'static Kernel, request: &[i64]) -> String {
    let size = |(kind, given): (&Kind, Given)| match (kind, given) {
        (Kind::Size, Given::Integer(value)) => format!("{value} "),
        (Kind::Slice { .. }, Given::Copied((_, length)) | Given::Borrowed((_, length))) => format!("{length} "),
        _ => "- ".into(),
    };
    let given = memory::within(request[1] as usize, || cases::evaluate(kernel, request[0], false));
    kernel.arguments.iter().zip(given).map(size).collect()
}

impl Session {
    fn open(kernel: &'static Kernel, request: &str, reference: Entry) -> (Self, f64) {
        let (problems, file) = request.split_once('\n').expect("a file");
        let problems: Vec<_> = problems.split('/').map(numbers).collect();
        let (&[case, seed], sizes) = problems[0].split_first_chunk().expect("a case and a seed");
        let given = given(kernel, case);
        let odd = problems[1..].iter().zip(1..).filter_map(|(sizes, number)| {
            let mut problem = Problem::guarded(kernel, sizes, &given, seed as u64 ^ number << 32, number % 3 == 0);
            if number % 4 == 0 && !kernel.may_not_end {
                problem.add_special_values(number);
            }
            // On made-up indices that are out of bounds, the body would panic.
            problem.is_accepted().then(|| problem.expect(kernel.original, None))?;
            problem.nudge_early();
            Some(problem)
        });
        let odd = odd.collect();
        let mut case = Problem::for_timing(kernel, case as usize, sizes, given, seed as u64);
        let seconds = case.expect(reference, Some(file.as_ref()).filter(|_| !file.is_empty()));
        case.nudge_early();
        (Self { case, odd }, seconds)
    }

    fn check(&mut self, entry: Entry, odd_sizes: bool) -> Result<f64, String> {
        // There a variant's form may assume more than holds, and leave the call to the body as written.
        for problem in self.odd.iter_mut().filter(|_| odd_sizes) {
            problem.check(entry).map_err(|reason| format!("with sizes {:?}, {reason}", problem.sizes()))?;
        }
        self.case.check(entry)?.ok_or_else(|| "its entry check refused the arguments".into())
    }
}
