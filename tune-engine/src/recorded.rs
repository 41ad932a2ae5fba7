//! Adds the cases that `cargo tune record` has written into `autotune.json` to those of a kernel's attribute.
//!
//! The file is only data. Names come from the signature, and a type is taken only if it is nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use tune_core::{Error, RecordedCase, Recordings, digest};
use tune_driver::Settings;
use tune_syntax::knobs::generics::all_names;
use tune_syntax::loops::{argument_name, argument_type};
use tune_syntax::{Attribute, Case, Container, Recorded, Seen, is_primitive, spelling};

use crate::scan::ScannedKernel;

/// As many as an attribute may have.
const MAX_CASES: usize = 64;
const RUNTIME: &str = "::tune_runtime::trial";

/// The recorded cases of one kernel that no longer fit its signature.
pub struct Outdated {
    /// Their keys.
    pub cases: BTreeSet<String>,
    pub error: Error,
}

impl Outdated {
    pub(crate) fn new(found: &ScannedKernel, cases: BTreeSet<String>) -> Self {
        let reason = "cases that were recorded for it no longer fit its signature; run the same `cargo tune record` \
                      again, or `cargo tune prune`";
        Self { cases, error: Error::new(reason).at(found.mention()) }
    }
}

/// How the machine that measures gets the inputs that were kept.
#[derive(Clone, Copy, PartialEq)]
pub enum InputAccess {
    Files,
    /// Another machine gets only the library.
    Embedded,
    Withheld,
}

impl InputAccess {
    pub fn of(settings: &Settings, is_cross: bool) -> Self {
        // A target's runner may be another machine too.
        let is_remote = settings.on.is_some() || (is_cross && settings.measure_command.is_none());
        match (is_remote, settings.send_recorded_inputs) {
            (false, _) => Self::Files,
            (true, true) => Self::Embedded,
            (true, false) => Self::Withheld,
        }
    }
}

/// The folder with the inputs of one call, which are the program's data.
pub struct KeptInputs(pub PathBuf);

impl KeptInputs {
    /// `package` is the folder for all kernels of a package.
    pub fn new(package: &Path, kernel: &str, case: &RecordedCase) -> Self {
        Self(package.join(digest(&format!("{kernel} {} {:?}", case.key(), case.lengths))))
    }

    /// JSON with the [numbers](Recorded::numbers) that are no sizes.
    pub fn numbers(&self) -> PathBuf {
        self.0.join("numbers.json")
    }

    pub fn slice(&self, name: &str) -> PathBuf {
        self.0.join(digest(name))
    }

    /// `recorded` with what is here, as far as the machine that measures may see it.
    fn add_to(&self, recorded: Recorded, access: InputAccess) -> Recorded {
        if access == InputAccess::Withheld {
            return recorded;
        }
        let contents = |name: &String| {
            let path = Some(self.slice(name)).filter(|path| path.is_file())?;
            let reader = if access == InputAccess::Embedded {
                "::core::include_bytes!".into()
            } else {
                format!("&{RUNTIME}::recorded::read")
            };
            Some((name.clone(), format!("{reader}({:?})", path.to_str()?)))
        };
        let numbers = std::fs::read(self.numbers()).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let contents = recorded.sizes.keys().filter_map(contents).collect();
        Recorded { numbers: numbers.unwrap_or_default(), contents, ..recorded }
    }
}

/// Gives `found` its recorded cases, and their calls as weights. Returns the keys of those that do not fit it.
pub fn add_cases(
    found: &mut ScannedKernel,
    recordings: &Recordings,
    inputs: &Path,
    access: InputAccess,
) -> BTreeSet<String> {
    let all = recordings.values().filter_map(|recording| recording.kernels.get(&found.name));
    let mut all = Vec::from_iter(all.flat_map(|kernel| &kernel.cases));
    all.sort_by_key(|case| std::cmp::Reverse(case.calls));
    // Of the programs that share a case, the one with the most calls says how it is measured.
    let mut merged = BTreeMap::<_, (&RecordedCase, f64)>::new();
    all.iter().for_each(|case| merged.entry(case.key()).or_insert((case, 0.0)).1 += case.calls.max(1) as f64);

    let mut misfits = BTreeSet::new();
    for (key, (recorded, weight)) in merged {
        let RecordedCase { offsets, from_memory, varies, .. } = recorded.clone();
        let seen = Seen { offsets, from_memory, varies };
        found.source += &format!("\n{key} {weight} {seen:?}");
        let count = found.kernel.attribute.cases.len();
        if let Some(written) = found.kernel.attribute.cases.iter_mut().find(|case| case.key() == key) {
            (written.weight, written.seen) = (weight, seen);
        } else if recorded.written.is_none() && count < MAX_CASES {
            let case = new_case(found, recorded, weight, &KeptInputs::new(inputs, &found.name, recorded), access);
            misfits.extend(case.is_none().then_some(key));
            found.kernel.attribute.cases.extend(case.map(|case| Case { seen, ..case }));
        }
    }
    misfits
}

/// Whether `text` has only the characters of a type or a literal, and so can neither end a case nor hold a macro.
fn is_generic_argument(text: &str) -> bool {
    text.chars().all(|letter| letter.is_alphanumeric() || "_:<>,[];()&- ".contains(letter))
}

fn new_case(
    found: &ScannedKernel,
    case: &RecordedCase,
    weight: f64,
    inputs: &KeptInputs,
    access: InputAccess,
) -> Option<Case> {
    let (signature, mut generics) = (&found.kernel.function.sig, all_names(&found.kernel, &found.home));
    let names = Vec::from_iter(signature.inputs.iter().map(argument_name));
    let is_known =
        |path: &String| path.split(['.', '[', ' ']).next().is_some_and(|root| names.iter().any(|it| it == root));
    generics.sort();
    let fits = generics.iter().map(|(name, _)| name).eq(case.generics.keys())
        && case.generics.values().all(|value| is_generic_argument(value))
        && case.sizes.keys().chain(case.lengths.keys()).all(is_known)
        && case.sizes.values().chain(case.lengths.values()).all(|&size| size >= 0);
    if !fits {
        return None;
    }
    let sizes = case.sizes.clone().into_iter().chain(case.lengths.clone()).collect();
    let bare = Recorded { key: case.key(), sizes, ..Recorded::default() };
    let text = |values: &Recorded| {
        let mut arguments = Vec::from_iter(case.generics.iter().map(|(name, value)| format!("{name} = {value}")));
        for (input, name) in signature.inputs.iter().zip(&names) {
            let written = argument_type(input);
            let value = match Container::of(&written) {
                Some(container) => elements(container, name, values),
                None => number(&spelling(&written), name, case, values),
            };
            // A loop kernel's harness makes up a slice, and forges a struct.
            if value.is_none() && (found.kernel.attribute.knobs.is_some() || spelling(&written) == "usize") {
                return None;
            }
            let raw = if name == "self" { "" } else { "r#" };
            arguments.extend(value.map(|value| format!("{raw}{name} = {value}")));
        }
        Some(format!("case({}).weight({weight})", arguments.join(", ")))
    };
    let recorded = inputs.add_to(Recorded { outline: text(&bare)?, ..bare }, access);
    let parsed = syn::parse_str::<Attribute>(&text(&recorded)?).ok()?.cases.pop()?;
    Some(Case { recorded: Some(recorded), ..parsed })
}

/// Rust for a slice, an array or a string.
fn elements(container: Container, name: &str, values: &Recorded) -> Option<String> {
    let (length, contents) = (values.sizes.get(name)?, values.contents.get(name));
    let vector = match contents {
        Some(contents) => format!("{RUNTIME}::recorded::kept({length}, {contents})"),
        None if container == Container::Text => format!("::tune_runtime::inputs::random_in({length}, b' '..=b'~')"),
        None => format!("::tune_runtime::inputs::random({length})"),
    };
    Some(match container {
        Container::Vector => vector,
        Container::Array => format!("{RUNTIME}::array(&{vector})"),
        Container::Text => format!("::tune_runtime::inputs::String::from_utf8({vector}).unwrap()"),
    })
}

/// Rust for a number whose type is `written`. An integer that is no size is always 1, since records hold integers.
fn number(written: &str, name: &str, case: &RecordedCase, values: &Recorded) -> Option<String> {
    let ty = if is_primitive(written) { Some(written) } else { case.numbers.get(name).map(String::as_str) };
    let size = values.sizes.get(name).copied();
    Some(match (ty, size) {
        (Some("bool"), _) => (size == Some(1)).to_string(),
        (Some("char"), _) => "'a'".into(),
        (Some(ty @ ("f32" | "f64")), _) => {
            values.numbers.get(name).map_or(format!("1.5{ty}"), |bits| format!("f64::from_bits({bits}) as {ty}"))
        }
        (_, Some(size)) => size.to_string(),
        (None | Some("usize"), None) => return None,
        (Some(_), None) => "1".into(),
    })
}

#[cfg(test)]
mod tests {
    use tune_core::{RecordedKernel, Recording};
    use tune_syntax::{Home, Kernel};

    use super::*;

    /// The cases that a generic kernel gets from `case`, and whether that fits.
    fn cases_from(case: &RecordedCase, inputs: &Path, access: InputAccess) -> (Vec<Case>, bool) {
        let function = "fn f<T>(scale: f32, x: &[T]) {}".parse().unwrap();
        let (place, location, root, module, source) = Default::default();
        let kernel = Kernel::parse(Default::default(), function).unwrap();
        let mut found =
            ScannedKernel { name: "f".into(), place, location, root, module, home: Home::Module, kernel, source };
        let kernels =
            [("f".to_owned(), RecordedKernel { cases: vec![case.clone()], ..RecordedKernel::default() })].into();
        let recordings = [(String::new(), Recording { kernels, ..Recording::default() })].into();
        let fits = add_cases(&mut found, &recordings, inputs, access).is_empty();
        (found.kernel.attribute.cases, fits)
    }

    fn case(ty: &str) -> RecordedCase {
        RecordedCase {
            generics: [("T".into(), ty.into())].into(),
            sizes: [("x".into(), 4)].into(),
            ..RecordedCase::default()
        }
    }

    #[test]
    fn only_a_type_is_taken_for_one() {
        let fits = |ty| cases_from(&case(ty), Path::new(""), InputAccess::Files).1;
        assert_eq!(["u8", "half::f16", "Pair<[u8; 4], (f32, f32)>"].map(fits), [true; 3]);
        assert_eq!(["u8, x = evil()", "evil!()", "[u8; { evil() }]", "u8), case(", "u8\n", ""].map(fits), [false; 6]);
    }

    #[test]
    fn the_programs_data_reaches_a_worker_only_if_asked_and_the_macro_never() {
        let folder = std::env::temp_dir().join(format!("autotune-test-inputs-{}", std::process::id()));
        let inputs = KeptInputs::new(&folder, "f", &case("u8"));
        std::fs::create_dir_all(&inputs.0).unwrap();
        std::fs::write(inputs.slice("x"), "data").unwrap();
        std::fs::write(inputs.numbers(), r#"{"scale": 4242}"#).unwrap();
        let places =
            [(None, false, false), (Some("arm"), false, false), (None, true, false), (Some("arm"), false, true)];
        let texts = places.map(|(on, is_cross, send_recorded_inputs)| {
            let settings = Settings { on: on.map(String::from), send_recorded_inputs, ..Settings::default() };
            let case = cases_from(&case("u8"), &folder, InputAccess::of(&settings, is_cross)).0.remove(0);
            let Recorded { outline, numbers, contents, .. } = case.recorded.unwrap();
            assert!(!outline.contains("4242") && !outline.contains("kept"), "{outline}");
            format!(
                "{numbers:?} {contents:?} {}",
                String::from_iter(case.arguments.iter().map(|it| spelling(&it.value)))
            )
        });
        std::fs::remove_dir_all(folder).unwrap();
        let signs = texts.map(|text| ["4242", "::read", "include_bytes"].map(|sign| text.contains(sign)));
        assert_eq!(signs, [[true, true, false], [false; 3], [false; 3], [true, false, true]]);
    }
}
