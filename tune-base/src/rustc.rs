//! rustc's command line.

use std::{env, fs, io};

use crate::wire::Wire;

/// rustc's arguments, in which each option is one word, as `--emit=link` and `-Copt-level=3` are.
#[derive(Clone)]
pub struct Arguments(pub Vec<String>);

/// The options of rustc that may have their value in the next word.
#[rustfmt::skip]
const WITH_VALUE: [&str; 17] = [
    "--crate-type", "--emit", "--out-dir", "--error-format", "--json", "--cap-lints", "--color", "--print", "--target",
    "--diagnostic-width", "--extern", "--sysroot", "--remap-path-prefix", "-o", "-C", "-L", "-Z",
];

/// The words of this process's command after the program, with those of each `@file`, as Cargo passes a long command.
pub fn own_words() -> io::Result<Vec<String>> {
    // Under musl, a library that a program has loaded is not told its arguments, and a macro is one.
    let words = match cfg!(all(target_os = "linux", target_env = "musl")) {
        true => listed_words()?,
        false => env::args_os().map(|word| word.to_string_lossy().into_owned()).collect(),
    };
    expanded(words.into_iter().skip(1))
}

fn listed_words() -> io::Result<Vec<String>> {
    Ok(String::from_utf8_lossy(&fs::read("/proc/self/cmdline")?).split_terminator('\0').map(str::to_owned).collect())
}

fn expanded(given: impl IntoIterator<Item = String>) -> io::Result<Vec<String>> {
    let mut words = Vec::new();
    for word in given {
        match word.strip_prefix('@') {
            Some(file) => words.extend(fs::read_to_string(file)?.lines().map(str::to_owned)),
            None => words.push(word),
        }
    }
    Ok(words)
}

impl Arguments {
    pub fn new(words: impl IntoIterator<Item = String>) -> Self {
        let (mut words, mut joined) = (words.into_iter(), Vec::new());
        while let Some(word) = words.next() {
            let word = word
                .strip_prefix("--codegen")
                .map_or(word.clone(), |rest| format!("-C{}", rest.trim_start_matches('=')));
            joined.push(match WITH_VALUE.contains(&&*word).then(|| words.next()).flatten() {
                Some(value) => format!("{word}{}{value}", if word.starts_with("--") { "=" } else { "" }),
                None => word,
            });
        }
        Self(joined)
    }

    /// The value of `word` if it is the option `name`. A flag without one gives `yes`.
    fn value_of<'a>(word: &'a str, name: &str) -> Option<&'a str> {
        let (key, value) = word.split_once('=').unwrap_or((word, "yes"));
        (key.replace('_', "-") == name).then_some(value).or(word.strip_prefix("-o").filter(|_| name == "-o"))
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter_map(move |word| Self::value_of(word, name))
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.0.retain(|word| names.iter().all(|name| Self::value_of(word, name).is_none()));
        self
    }

    /// Whether the command makes machine code, which `cargo check` and a compiler cache's first pass do not.
    pub fn makes_code(&self) -> bool {
        let mut kinds = self.values("--emit").flat_map(|kinds| kinds.split(',')).peekable();
        kinds.peek().is_none()
            || kinds.any(|kind| !["metadata", "dep-info"].contains(&kind.split('=').next().unwrap_or(kind)))
    }

    fn is_on(&self, name: &str) -> Option<bool> {
        self.values(name).last().map(|value| !["n", "no", "off", "false"].contains(&value))
    }

    pub fn is_optimised(&self) -> bool {
        self.values("-Copt-level").last().map_or(self.0.iter().any(|word| word == "-O"), |level| level != "0")
    }

    pub fn has_debug_assertions(&self) -> bool {
        self.is_on("-Cdebug-assertions").unwrap_or(!self.is_optimised())
    }

    /// Whether the profile adds checks that a release build lacks by default.
    pub fn has_checks(&self) -> bool {
        self.has_debug_assertions() || self.is_on("-Coverflow-checks") == Some(true)
    }

    /// Whether no link-time optimisation can take in the crate's code. Cargo says so wherever a profile has none.
    pub fn is_final_code(&self) -> bool {
        self.is_on("-Cembed-bitcode") == Some(false)
    }

    /// Without those that say how to optimise or to instrument the code.
    pub fn without_optimisation(self) -> Self {
        let instrumenting = ["-Cinstrument-coverage", "-Cprofile-generate", "-Cprofile-use", "-Clink-dead-code"];
        self.without(&instrumenting).without(&["-Cpasses", "-O", "-g", "-Copt-level", "-Cdebug-assertions"])
    }

    /// Without those that say what to write and where. A test's crate becomes a library with its `cfg`.
    pub fn without_outputs(self) -> Self {
        let own = [
            "--emit",
            "--out-dir",
            "-o",
            "--error-format",
            "--json",
            "--color",
            "--cap-lints",
            "-Cincremental",
            "-Cextra-filename",
        ];
        let mut rest = self.without(&own).without(&[
            "-Clto",
            "-Clinker-plugin-lto",
            "-Cembed-bitcode",
            "-Cstrip",
            "-Cdebuginfo",
            "-Csplit-debuginfo",
        ]);
        rest.0.iter_mut().filter(|word| *word == "--test").for_each(|word| *word = "--cfg=test".into());
        rest.without(&["-Ccodegen-units", "-Cprefer-dynamic", "--crate-type"])
    }
}

impl Wire for Arguments {
    fn put(&self, text: &mut String) {
        self.0.put(text);
    }

    fn take(text: &mut &str) -> Option<Self> {
        Wire::take(text).map(Self)
    }
}

#[test]
fn options_are_read_in_each_spelling() {
    let line = "src/lib.rs --emit dep-info,metadata -C opt-level=0 --codegen overflow_checks=off -Clto --test -o out";
    let arguments = Arguments::new(line.split(' ').map(str::to_owned));
    assert!(!arguments.makes_code() && arguments.clone().without(&["--emit"]).makes_code());
    assert_eq!(
        arguments.clone().without_outputs().0,
        ["src/lib.rs", "-Copt-level=0", "-Coverflow_checks=off", "--cfg=test"]
    );
    assert!(arguments.has_debug_assertions());
}

#[test]
fn a_file_of_arguments_has_one_on_each_line() {
    let file = env::temp_dir().join(format!("autotune-arguments-{}", std::process::id()));
    fs::write(&file, "--cfg\r\na b\n").unwrap();
    let words = expanded(["rustc".into(), format!("@{}", file.display()), "-O".into()]);
    fs::remove_file(file).unwrap();
    assert_eq!(words.unwrap(), ["rustc", "--cfg", "a b", "-O"]);
}

#[test]
#[cfg(target_os = "linux")]
fn linux_lists_the_words_that_a_program_is_given() {
    assert_eq!(listed_words().unwrap(), Vec::from_iter(env::args()));
}
