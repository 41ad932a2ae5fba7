//! Lifts the kernels of one file through rustc, without Cargo.

use std::cell::LazyCell;
use std::convert::Infallible;
use std::fs;
use std::process::Command;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Signature};
use tune_base::Arguments;
use tune_core::Config;
use tune_lift::{Lifter, compile_in_rounds, lifting_arguments};
use tune_loops::{Brief, Instances, Isa, LoopKernel, Sizes, Winner, Winners};
use tune_syntax::loops::regions::{RegionOrder, with_regions};
use tune_syntax::loops::{CompileError, Probes, inline_always};
use tune_syntax::{Home, Kernel, Part, RUNTIME, with_lines};

pub const WASM_FLAGS: [&str; 2] = ["--target=wasm32-unknown-unknown", "-Ctarget-feature=+simd128"];
/// Kernels as people write them: PolyBench's algorithms, and image, audio and inference code.
pub const CORPUS: [&str; 6] = [
    "benches/wider/src/kernels.rs",
    "tests/programs/loops/polybench.rs",
    "tests/programs/loops/image.rs",
    "tests/programs/loops/audio.rs",
    "tests/programs/loops/inference.rs",
    "tests/programs/loops/idioms.rs",
];

const FILE: &str = "kernel.rs";
/// Stands for the crate that a file would depend on.
const AUTOTUNE: &str = "mod autotune { pub use ::tune_runtime::inputs::{random, random_in}; }";

pub struct Lifted {
    pub name: String,
    pub instances: Instances,
    file: String,
}

/// Gives the statements for the start of a body, which it may change too.
type Opening<'a> = dyn Fn(&Probes, &mut Block) -> TokenStream + 'a;

/// Takes the attribute off each kernel, and puts statements at the start of its body.
struct Splicer<'a> {
    home: Home,
    found: Vec<Probes>,
    opening: &'a Opening<'a>,
}

impl Splicer<'_> {
    fn splice(&mut self, attributes: &mut Vec<Attribute>, signature: &Signature, body: &mut Block) {
        let Some(at) = attributes.iter().position(|attribute| attribute.path().is_ident("autotune")) else { return };
        let arguments = attributes.remove(at).meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
        let kernel = Kernel::parse(arguments, quote!(#signature #body)).expect("the attribute parses");
        let probes = Probes::new(&kernel, &self.home, &self.found.len().to_string()).expect("the cases name instances");
        inline_always(attributes);
        let opening = (self.opening)(&probes, body);
        body.stmts.insert(0, syn::Stmt::Item(syn::Item::Verbatim(opening)));
        self.found.push(probes);
    }
}

impl VisitMut for Splicer<'_> {
    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        self.splice(&mut function.attrs, &function.sig, &mut function.block);
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        self.splice(&mut function.attrs, &function.sig, &mut function.block);
    }

    fn visit_item_impl_mut(&mut self, block: &mut syn::ItemImpl) {
        self.home = Home::parse(
            syn::ItemImpl { items: Vec::new(), ..block.clone() }
                .into_token_stream()
                .to_string()
                .trim_end_matches(['{', '}', ' ']),
        );
        visit_mut::visit_item_impl_mut(self, block);
        self.home = Home::Module;
    }
}

/// `file` with `opening` at the start of each kernel and every token on its line, and the probes of those kernels.
pub fn spliced(file: &str, opening: &Opening<'_>) -> (String, Vec<Probes>) {
    let file = file.replace("use autotune::autotune;", "").replace("use autotune::{autotune, ", "use autotune::{");
    let (mut syntax, mut splicer) = (
        syn::parse_file(&file).unwrap_or_else(|error| panic!("{file}\n{error}")),
        Splicer { home: Home::Module, found: Vec::new(), opening },
    );
    splicer.visit_file_mut(&mut syntax);
    syntax.attrs.clear();
    let (text, line) = with_lines(syntax);
    (format!("{}{text}\n{AUTOTUNE}\n", "\n".repeat(line - 1)), splicer.found)
}

/// The LLVM IR of `source`, or rustc's errors. `LIFT_RUSTC` names another compiler.
fn compile(source: String, options: &[String]) -> Result<String, String> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    fs::write(folder.path().join(FILE), source + tune_lift::INPUTS).expect("room for a file");
    let (output, words) = (folder.path().join("kernel.ll"), [FILE, "--edition=2024", "-Copt-level=3"]);
    let variable = if options.iter().any(|option| option == WASM_FLAGS[0]) { "CROSS_RUSTC" } else { "LIFT_RUSTC" };
    let mut command = Command::new(std::env::var_os(variable).unwrap_or("rustc".into()));
    command.args(lifting_arguments(Arguments::new(words.map(str::to_owned)), &output)).args(options);
    let finished = command.current_dir(folder.path()).output().expect("rustc runs");
    let errors = || String::from_utf8_lossy(&finished.stderr).into_owned();
    finished.status.success().then(|| fs::read_to_string(output).expect("rustc wrote it")).ok_or_else(errors)
}

/// The LLVM IR of the probes of `file`, or rustc's errors.
pub fn llvm_ir(file: &str) -> Result<(String, Vec<Probes>), String> {
    llvm_ir_with(file, &[])
}

fn llvm_ir_with(file: &str, flags: &[String]) -> Result<(String, Vec<Probes>), String> {
    let (source, probes) = spliced(file, &|probes, _| probes.statements());
    let Ok(compiled) =
        compile_in_rounds(|_, options| Ok::<_, Infallible>(compile(source.clone(), &[flags, options].concat())));
    Ok((compiled.text?, probes))
}

/// The same with the probes of regions.
fn llvm_ir_of_regions(file: &str, flags: &[String]) -> Option<String> {
    let round = |errors: &[CompileError], options: &[String]| {
        let opening = |probes: &Probes, body: &mut Block| {
            RegionOrder::Probe { marker: probes.marker().to_owned(), errors: errors.to_vec() }.apply(body, FILE);
            probes.statements()
        };
        Ok::<_, ()>(compile(spliced(file, &opening).0, &[flags, options].concat()))
    };
    compile_in_rounds(round).ok()?.text.ok()
}

pub fn lift_all(file: &str) -> Vec<Lifted> {
    lift_all_with(file, &[])
}

/// `flags` go to rustc.
pub fn lift_all_with(file: &str, flags: &[String]) -> Vec<Lifted> {
    let (text, all) = llvm_ir_with(file, flags).unwrap_or_else(|errors| panic!("{file}\n{errors}"));
    let (lifter, of_regions) = (Lifter::new(&text), LazyCell::new(|| llvm_ir_of_regions(file, flags)));
    let lifted = |probes: &Probes| {
        let mut instances = lifter.lift(probes, &Some);
        if let Some(text) = instances.needs_regions().then(|| of_regions.as_deref()).flatten() {
            Lifter::new(text).divide(probes, &mut instances);
        }
        Lifted { name: instances.syntax.function.sig.ident.to_string(), instances, file: file.to_owned() }
    };
    all.iter().map(lifted).collect()
}

/// The one kernel of `file`.
pub fn lift(file: &str) -> Lifted {
    lift_all(file).remove(0)
}

/// The same, as code of the level `isa` needs it. WebAssembly has other layouts.
pub fn lift_for(isa: Isa, file: &str) -> Lifted {
    if isa == Isa::Simd128 { lift_all_with(file, &WASM_FLAGS.map(str::to_owned)).remove(0) } else { lift(file) }
}

/// What the macro is told, with a record for the first case if there is a `winner`.
pub fn brief(kernel: &LoopKernel, isa: Isa, winner: Option<(&Sizes, &Config)>) -> Brief {
    let winner = winner.map(|(sizes, config)| Winner {
        isa,
        model: None,
        sizes: kernel.named_sizes(sizes),
        config: config.clone(),
    });
    Brief {
        levels: vec![isa],
        cases: vec![Winners { current: Vec::from_iter(winner), older: Vec::new() }],
        ..Brief::default()
    }
}

pub fn corpus() -> impl Iterator<Item = Lifted> {
    CORPUS.into_iter().flat_map(|file| lift_all(&fs::read_to_string(crate::repository().join(file)).expect(file)))
}

impl Lifted {
    /// Why it runs as written, if so.
    pub fn obstacle(&self) -> Option<String> {
        self.instances.obstacles.first().map(ToString::to_string)
    }

    /// Its first instance, which must have loops to schedule.
    pub fn kernel(&self) -> &LoopKernel {
        self.instances
            .all
            .first()
            .unwrap_or_else(|| panic!("{}\n`{}` runs as written: {:?}", self.file, self.name, self.obstacle()))
    }

    /// The items of a library that exports the `serve` of one instance.
    pub fn harness_source(&self, kernel: &LoopKernel) -> String {
        spliced(&self.file, &|_, _| TokenStream::new()).0 + &kernel.harness()
    }

    /// The same with `module` baked into the file's one kernel. `before` and `after` stand around its call.
    ///
    /// The code also serves calls that are too small to repay it, since tests want it to run on those.
    pub fn baked_source(&self, module: &str, [before, after]: [TokenStream; 2]) -> String {
        let module = module.replace("let enough = ", "let enough = isize::MIN; let _ = ");
        let module: TokenStream = module.replace(RUNTIME, "::tune_runtime").parse().expect("generated code is Rust");
        let opening = |probes: &Probes, _: &mut Block| {
            let call = probes.entry(0, Part::Code, &quote!(::tune_runtime), &|tokens| tokens);
            quote!(#module #before #call #after)
        };
        spliced(&self.file, &opening).0 + &self.kernel().harness()
    }

    /// The file with each of `modules` baked into the region with that number.
    pub fn with_baked_regions(&self, modules: &[(usize, String)]) -> String {
        let opening = |probes: &Probes, body: &mut Block| {
            *body = with_regions(body, &|candidate| modules.iter().any(|(number, _)| *number == candidate.number));
            let served = Vec::from_iter(modules.iter().map(|(number, _)| (0, *number)));
            let entry = probes.region_entry(&served, Part::Code, &quote!(::tune_runtime), &|tokens| tokens);
            let text = String::from_iter(modules.iter().map(|(_, module)| module.replace(RUNTIME, "::tune_runtime")));
            let modules: TokenStream = text.parse().expect("generated code is Rust");
            quote!(#modules #entry)
        };
        spliced(&self.file, &opening).0
    }
}
