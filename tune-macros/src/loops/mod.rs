//! The expansion of a loop kernel.
//!
//! In a build that has a brief for it, the crate is compiled a second time with probes in the kernels. The code that is
//! lifted from those goes in front of each body, or in front of its regions.

mod generate;
pub mod postponed;
mod replay;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use tune_core::digest;
use tune_knobs::hide_arguments;
use tune_lift::{CompileError, RegionOrder};
use tune_loops::regions::with_regions;
use tune_loops::{Baked, Brief, Probe, Probes};
use tune_syntax::{Home, Kernel, Part, mentions};

use self::generate::{Generated, generate};
use self::replay::{Compilation, Replay};
use crate::baked::{self, Handed, watched_variables};
use crate::dependency;
use crate::functions::{self, verbatim};

/// What is added to a kernel.
#[derive(Default)]
struct Openings {
    /// The statements for the start of the kernel, and those for its `schedule` function.
    statements: [TokenStream; 2],
    /// The regions that have code in the program.
    regions: Vec<usize>,
    /// Those that are offered in another compilation.
    order: Option<RegionOrder>,
    /// Whether it is compiled for the lifter.
    is_probed: bool,
}

impl Openings {
    /// For a compilation that is not the program's.
    fn of(code: TokenStream, order: Option<RegionOrder>) -> Self {
        let is_probed = mentions(&code, &|word| word.starts_with(Probe::MARKER));
        Self { statements: [code, TokenStream::new()], regions: Vec::new(), order, is_probed }
    }
}

struct Expansion<'a> {
    arguments: &'a TokenStream,
    /// As the build script sees it.
    found: &'a Kernel,
    kernel: &'a Kernel,
    runtime: syn::Path,
}

pub fn expand(arguments: &TokenStream, found: &Kernel, kernel: Kernel) -> syn::Result<TokenStream> {
    let expansion = Expansion { arguments, found, kernel: &kernel, runtime: dependency::runtime() };
    let (checks, Openings { statements: [code, words], regions, order, is_probed }) =
        match tune_loops::check_cases(&kernel) {
            Err(_) if baked::is_mode("off") => Default::default(),
            checked => (checked.map(|()| expansion.compile_time_checks())?, expansion.openings()?),
        };
    let (mut function, attribute, watched) = (kernel.function.clone(), kernel.attribute.clone(), watched_variables());
    let original = attribute.original.map(|name| functions::original(&function, name));
    let schedule = attribute.schedule.map(|name| functions::schedule(&function, name, words));
    if is_probed {
        tune_lift::inline_always(&mut function.attrs);
    }
    if let Some(order) = order {
        order.apply(&mut function.block, &kernel.function.sig.ident.span().unwrap().file());
    } else if !regions.is_empty() {
        *function.block = with_regions(&function.block, &|candidate| regions.contains(&candidate.number));
    }
    function.block.stmts.insert(0, verbatim(quote!(#watched #checks #code)));
    Ok(quote!(#function #original #schedule))
}

impl Expansion<'_> {
    fn hide(&self, tokens: TokenStream) -> TokenStream {
        hide_arguments(tokens, &self.kernel.function.sig)
    }

    /// Items that make no code, but have rustc check the cases' types and the features that the kernel needs.
    fn compile_time_checks(&self) -> TokenStream {
        let runtime = &self.runtime;
        let cases = self.hide(tune_loops::type_checks(self.kernel, &quote!(#runtime::inputs::Vec)));
        let rayon = self.kernel.attribute.parallel.as_ref().map(|word| {
            let message =
                "`parallel` needs the `rayon` feature; add `features = [\"rayon\"]` to the `autotune` dependency";
            let error = quote_spanned!(word.span()=> ::core::compile_error!(#message););
            quote!(#runtime::if_rayon! { {} else { #error } })
        });
        quote! {
            #runtime::if_std! { { const _: fn() = || { #cases }; } else {} }
            #rayon
        }
    }

    fn openings(&self) -> syn::Result<Openings> {
        for measured in [self.found].into_iter().chain(&self.found.gpu_twin()) {
            if let Some([harness, order]) = baked::trial(measured, &self.runtime)? {
                let order =
                    syn::parse2::<syn::LitStr>(order).ok().and_then(|text| serde_json::from_str(&text.value()).ok());
                return Ok(Openings::of(self.hide(harness), order));
            }
        }
        if baked::is_mode("off") || replay::is_for_tuner() {
            return Ok(Openings::default());
        }
        // A compiler cache learns what to watch from a pass that makes no code.
        let handed = baked::handed(self.found, Part::Code)?;
        let briefed =
            Compilation::current().and_then(|compilation| Some((compilation, self.brief(compilation, &handed)?)));
        let mut openings =
            briefed.map_or(Ok(Openings::default()), |(compilation, brief)| self.lifted(compilation, &brief))?;
        if let Handed::Shipped { watched, .. } = handed {
            openings.statements[0].extend(watched);
        }
        Ok(openings)
    }

    /// Without one, the body is to run as written.
    fn brief(&self, compilation: &Compilation, handed: &Handed) -> Option<Brief> {
        match handed {
            Handed::Nothing => None,
            Handed::Built(text) => serde_json::from_str(text).ok(),
            Handed::Shipped { .. } if compilation.arguments.has_debug_assertions() => None,
            Handed::Shipped { text, .. } => serde_json::from_str::<Vec<Brief>>(text)
                .ok()?
                .into_iter()
                .find(|brief| brief.levels == compilation.levels()),
            Handed::Unseen => {
                let (name, levels) = (self.kernel.function.sig.ident.to_string(), compilation.levels().to_vec());
                compilation.arguments.is_optimised().then(|| Brief { name, levels, ..Brief::default() })
            }
        }
    }

    /// Whether `error` stands between the start of the attribute and the kernel's body.
    fn is_at_probe(&self, error: &CompileError) -> bool {
        let (start, end) = (proc_macro::Span::call_site(), self.kernel.function.block.brace_token.span.open().unwrap());
        error.file == start.file() && (start.line()..=end.line().max(start.end().line())).contains(&error.line)
    }

    fn lifted(&self, compilation: &'static Compilation, brief: &Brief) -> syn::Result<Openings> {
        let (name, kernel) = (self.kernel.function.sig.ident.span().unwrap(), self.kernel);
        // Two kernels that shared it would define one symbol twice, and then both run as written.
        let identity =
            digest(&format!("{}:{}:{} {}", name.file(), name.line(), name.column(), kernel.function.to_token_stream()));
        let probes = Probes::new(kernel, &Home::parse(&brief.home), &identity);
        if let Some((has_regions, errors)) = replay::round() {
            let Some(probes) = probes.ok().filter(|_| !errors.iter().any(|error| self.is_at_probe(error))) else {
                return Ok(Openings::default());
            };
            let order = has_regions.then(|| RegionOrder::Probe { marker: probes.marker().to_owned(), errors });
            return Ok(Openings::of(self.hide(probes.statements()), order));
        }
        let outcome = probes
            .map_err(|obstacle| Some(obstacle.to_string()))
            .and_then(|probes| Ok((self.generated(compilation, &identity, brief)?, probes)));
        let (generated, probes) = match outcome {
            Ok(outcome) => outcome,
            Err(reason) => {
                return self.report(compilation, brief, Vec::from_iter(reason), true).map(|()| Openings::default());
            }
        };

        let (openings, mut reasons) = (self.spliced(&generated.instances, &probes)?, generated.obstacles);
        for baked in &generated.instances {
            let has_code = |other: &Baked| other.instance == baked.instance && !other.modules.is_empty();
            reasons.extend(baked.obstacle.clone().filter(|_| !generated.instances.iter().any(has_code)));
            for reason in baked.outgrown.iter().filter(|_| !compilation.is_quiet()) {
                let remedy = format!("the nearest legal schedule is used until you run `cargo tune {}`", brief.name);
                baked::warn(format!(
                    "{}: a record of `{}` does not fit its loops: {reason}; {remedy}",
                    self.place(),
                    brief.name
                ));
            }
        }
        self.report(compilation, brief, reasons, openings.statements[0].is_empty())?;
        Ok(openings)
    }

    /// The modules of `all`, with what calls them.
    fn spliced(&self, all: &[Baked], probes: &Probes) -> syn::Result<Openings> {
        let (runtime, hide) = (self.runtime.to_token_stream(), |tokens| self.hide(tokens));
        let with_code = || all.iter().filter(|baked| !baked.modules.is_empty());
        let served = Vec::from_iter(with_code().filter_map(|baked| Some((baked.instance, baked.region?))));
        let mut openings =
            Openings { regions: served.iter().map(|(_, region)| *region).collect(), ..Openings::default() };
        for (at, (part, statements)) in self.kernel.parts().zip(&mut openings.statements).enumerate() {
            for baked in with_code() {
                statements.extend(baked::parse(&baked.modules[at], &self.runtime)?);
                statements.extend(baked.region.is_none().then(|| probes.entry(baked.instance, part, &runtime, &hide)));
            }
            statements.extend((!served.is_empty()).then(|| probes.region_entry(&served, part, &runtime, &hide)));
        }
        Ok(openings)
    }

    /// The error has no reason if the crate itself is at fault, which rustc is about to say.
    fn generated(
        &self,
        compilation: &'static Compilation,
        identity: &str,
        brief: &Brief,
    ) -> Result<Generated, Option<String>> {
        let compiled = compilation.compiled(Replay::default()).map_err(|error| error.to_string())?;
        match (&compiled.text, compiled.errors.iter().find(|error| self.is_at_probe(error))) {
            (Err(printed), _) if compiled.errors.is_empty() => Err(Some(format!(
                "rustc failed on a copy of its crate: {}",
                printed.lines().next().unwrap_or_default()
            ))),
            (Err(_), _) => Err(None),
            (Ok(_), Some(error)) => Err(Some(tune_lift::uncallable(error).to_string())),
            (Ok(_), None) => generate(compilation, (self.arguments, self.kernel), identity, brief)
                .map_err(|error| Some(error.to_string())),
        }
    }

    fn place(&self) -> String {
        let name = self.kernel.function.sig.ident.span().unwrap();
        format!("{}:{}", name.file(), name.line())
    }

    /// Says why the kernel, or else one of its instances, runs as written.
    fn report(
        &self,
        compilation: &Compilation,
        brief: &Brief,
        mut reasons: Vec<String>,
        is_whole: bool,
    ) -> syn::Result<()> {
        reasons.dedup();
        if reasons.is_empty() || compilation.is_quiet() {
            return Ok(());
        }
        let subject = format!("{}`{}`", if is_whole { "" } else { "an instance of " }, brief.name);
        let message = format!("{subject} runs as written: {}", reasons.join("; "));
        if is_whole && brief.has_schedules() && baked::is_mode("frozen") && !compilation.arguments.has_checks() {
            let message = format!("`AUTOTUNE=frozen`, and autotune.json has a schedule, but {message}");
            return Err(syn::Error::new(self.kernel.function.sig.ident.span(), message));
        }
        baked::warn(format!("{}: {message}", self.place()));
        Ok(())
    }
}
