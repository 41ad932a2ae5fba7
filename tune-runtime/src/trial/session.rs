//! Answers the requests of the measuring process, and keeps the open case between them.

use std::format;
use std::string::String;
use std::sync::Mutex;
use std::vec::Vec;

use super::cases;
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
    let session = || SESSION.lock().expect("a panic ends the process");
    match verb {
        "sizes" => sizes(kernel, &numbers(rest)),
        "fits" => {
            let numbers = numbers(rest);
            cases::with_values(kernel, numbers[0], true, |given| {
                let mut problem =
                    Problem::for_timing(kernel, numbers[0] as usize, &numbers[2..], given, numbers[1] as u64);
                format!("ok {}", u8::from(problem.is_accepted()))
            })
        }
        "open" => {
            let (problems, file) = rest.split_once('\n').expect("a file");
            let problems: Vec<_> = problems.split('/').map(numbers).collect();
            cases::with_values(kernel, problems[0][0], true, |given| {
                let (opened, seconds) = Session::open(kernel, &problems, given, entry, file);
                *session() = Some(opened);
                format!("ok {seconds}")
            })
        }
        "check" => match session().as_mut().expect("a case is open").check(entry, rest == "odd") {
            Ok(seconds) => format!("ok {seconds}"),
            Err(reason) => format!("wrong {reason}"),
        },
        "time" | "stream" => {
            let least = rest.parse().expect("seconds");
            format!("ok {}", session().as_mut().expect("a case is open").case.time(entry, least, verb == "stream"))
        }
        _ => panic!("unknown request `{request}`"),
    }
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
    memory::set_limit(request[1] as usize);
    cases::with_values(kernel, request[0], false, |given| {
        memory::set_limit(usize::MAX);
        format!("ok {}", String::from_iter(kernel.arguments.iter().zip(given).map(size)))
    })
}

impl Session {
    fn open(
        kernel: &'static Kernel,
        problems: &[Vec<i64>],
        given: Vec<Given>,
        reference: Entry,
        file: &str,
    ) -> (Self, f64) {
        let (&[case, seed], sizes) = problems[0].split_first_chunk().expect("a case and a seed");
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
