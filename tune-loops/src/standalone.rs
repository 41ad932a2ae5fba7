//! A kernel with the items that it uses, as a module of its own. That compiles far sooner than the user's crate does.
//!
//! The items are found by their names, so the copy may mean something else. It is only ever measured: the code that a
//! program runs is lifted from the program's own compilation.

use proc_macro2::TokenStream;
use quote::quote;
use tune_syntax::{Home, Kernel, Meaning, Surroundings, with_lines};

use crate::ir::Position;

const PRELUDE: &str = "use __prelude::*;
mod __prelude { pub use ::tune_runtime::inputs::{random, random_in}; pub use std::{f32, f64}; }
mod autotune { pub use ::tune_runtime::inputs::{random, random_in}; }
";

pub struct StandaloneCopy {
    /// The module's source, which needs `tune_runtime` as a crate.
    pub text: String,
    /// The first line of each item in `text`, and where that stands in the user's source.
    origins: Vec<(u32, Position)>,
}

impl StandaloneCopy {
    /// The kernel stands in `file`. `opening` goes at the start of its body.
    pub fn new(kernel: &Kernel, file: &str, home: &Home, surroundings: &Surroundings, opening: TokenStream) -> Self {
        let mut copy = Self { text: PRELUDE.to_owned(), origins: Vec::new() };
        let names = surroundings.scopes.iter().flatten();
        for (name, meanings) in
            names.filter(|(name, _)| !name.contains("::") && !["std", "core"].contains(&name.as_str()))
        {
            if let [Meaning::Standard(path)] = &meanings[..] {
                copy.text += &format!("use {path} as {name};\n");
            }
        }
        // The members of one trait's `impl` have to stay together.
        for members in surroundings.definitions.chunk_by(|a, b| a.home == b.home) {
            let header = members[0].home.as_deref().map(|home| home.trim_end_matches(['{', '}', ' ']).to_owned());
            copy.add(header, members.iter().map(|member| (member.source.clone(), member.start.clone())));
        }
        let (signature, body) = (&kernel.function.sig, &kernel.function.block.stmts);
        let features = kernel.function.attrs.iter().filter(|attribute| attribute.path().is_ident("target_feature"));
        let (function, line) = with_lines(quote!(#(#features)* #signature { #opening #(#body)* }));
        copy.add(home.header().map(|header| header.to_string()), [(function, (file.to_owned(), line))].into_iter());
        copy
    }

    fn add(&mut self, header: Option<String>, items: impl Iterator<Item = (String, (String, usize))>) {
        self.text.extend(header.as_ref().map(|header| format!("{header} {{\n")));
        for (source, (file, line)) in items {
            self.origins.push((self.text.lines().count() as u32 + 1, Position { file, line: line as u32 }));
            self.text += &format!("{source}\n");
        }
        self.text.extend(header.map(|_| "}\n"));
    }

    /// Where the user wrote what stands at `line` of the text.
    pub fn origin(&self, line: u32) -> Option<Position> {
        let (first, origin) = self.origins.iter().rfind(|(first, _)| *first <= line)?;
        Some(Position { file: origin.file.clone(), line: origin.line + line - first })
    }

    /// The source of a library that measures, given the items of [`LoopKernel::harness`](crate::LoopKernel::harness).
    pub fn with_harness(&self, harness: &str) -> String {
        let allocator = "static __ALLOCATOR: ::tune_runtime::trial::Capped = ::tune_runtime::trial::Capped;";
        format!("{}#[global_allocator] {allocator}\n{harness}", self.text)
    }
}
