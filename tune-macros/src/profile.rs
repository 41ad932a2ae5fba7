//! What the profile asks of the crate. No stable `cfg` tells of overflow checks, but a macro runs inside rustc.

use std::{env, fs};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use tune_syntax::OVERFLOW_CHECKS;

/// The item that says whether arithmetic in this crate panics on overflow.
pub fn overflow_checks() -> TokenStream {
    let name = format_ident!("{OVERFLOW_CHECKS}");
    let value = match arguments().map(|arguments| codegen_flag(&arguments, "overflow-checks")) {
        Some(Some(is_on)) => quote!(#is_on),
        Some(None) => quote!(::core::cfg!(debug_assertions)),
        // A wrong `true` costs only speed.
        None => quote!(true),
    };
    quote!(const #name: bool = #value;)
}

/// rustc's arguments, with each `@file` read. `None` if they cannot be told, as in a library that musl has loaded.
fn arguments() -> Option<Vec<String>> {
    let mut arguments = Vec::new();
    for argument in env::args_os().map(|argument| argument.to_string_lossy().into_owned()) {
        match argument.strip_prefix('@') {
            Some(file) => arguments.extend(fs::read_to_string(file).ok()?.lines().map(str::to_owned)),
            None => arguments.push(argument),
        }
    }
    (!arguments.is_empty()).then_some(arguments)
}

/// The last value of `-C name`.
fn codegen_flag(arguments: &[String], name: &str) -> Option<bool> {
    let (mut arguments, mut found) = (arguments.iter().map(String::as_str), None);
    while let Some(argument) = arguments.next() {
        let option = match argument {
            "-C" | "--codegen" => arguments.next(),
            _ => argument.strip_prefix("-C").or(argument.strip_prefix("--codegen=")),
        };
        let Some(option) = option else { continue };
        let (key, value) = option.split_once('=').unwrap_or((option, "yes"));
        if key.replace('_', "-") == name {
            found = Some(!["n", "no", "off", "false"].contains(&value));
        }
    }
    found
}

#[test]
fn a_flag_is_found_in_each_spelling_and_the_last_counts() {
    for (line, expected) in [
        ("rustc -C opt-level=3 --cfg overflow-checks", None),
        ("rustc -C overflow-checks=on", Some(true)),
        ("rustc -Coverflow_checks", Some(true)),
        ("rustc -C overflow-checks=off --codegen overflow-checks=y", Some(true)),
        ("rustc -C overflow-checks=on --codegen=overflow-checks=false", Some(false)),
    ] {
        let arguments: Vec<_> = line.split(' ').map(str::to_owned).collect();
        assert_eq!(codegen_flag(&arguments, "overflow-checks"), expected, "{line}");
    }
}
