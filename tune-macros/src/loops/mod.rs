//! The expansion of a loop kernel.
//!
//! In a build that has a brief for it, the engine compiles the crate a second time with probes in the kernels. The code
//! that it lifts from those goes in front of each body, or in front of its regions.

mod engine;
pub mod postponed;
mod shipped;

use std::cell::OnceCell;
use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use tune_base::digest;
use tune_base::replay::{REQUESTS, Rustc};
use tune_base::wire::Wire;
use tune_syntax::knobs::{KnobFunction, hide_arguments};
use tune_syntax::loops::regions::{RegionOrder, as_written_if, has_loops, with_regions};
use tune_syntax::loops::{
    Briefs, Code, Place, Probe, Probes, Reply, Request, Round, check_cases, inline_always, type_checks,
};
use tune_syntax::{Home, Kernel, PROBE_ROUND, Part, SHIPPING, is_mode, mentions};

use crate::baked::{self, Handed, watched_variables};
use crate::dependency;
use crate::functions::{self, verbatim};
use crate::hook::Hook;
use crate::prepared::{self, PanelCode};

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
    /// What shows a hook the insides of the arguments.
    observers: TokenStream,
    panels: PanelCode,
}

impl Openings {
    /// For a compilation that is not the program's.
    fn of(code: TokenStream, order: Option<RegionOrder>) -> Self {
        let is_probed = mentions(&code, &|word| word.starts_with(Probe::MARKER));
        Self { statements: [code, TokenStream::new()], order, is_probed, ..Self::default() }
    }
}

struct Expansion<'a> {
    arguments: &'a TokenStream,
    /// As the build script sees it.
    found: &'a Kernel,
    kernel: &'a Kernel,
    runtime: syn::Path,
    hook: Option<Hook>,
    /// A digest of the function, which only a build that makes code needs.
    tokens: OnceCell<String>,
}

pub fn expand(arguments: &TokenStream, found: &Kernel, kernel: &Kernel) -> syn::Result<TokenStream> {
    let expansion = Expansion::new(arguments, found, kernel);
    let (checks, Openings { statements: [code, words], regions, order, is_probed, observers, panels }) =
        match check_cases(kernel) {
            Err(_) if is_mode("off") => Default::default(),
            checked => (checked.map(|()| expansion.compile_time_checks())?, expansion.openings()?),
        };
    let (mut function, attribute, watched) = (kernel.function.clone(), kernel.attribute.clone(), watched_variables());
    let original = attribute.original.map(|name| functions::original(&function, name));
    let schedule = attribute.schedule.map(|name| functions::schedule(&function, name, words));
    if is_probed {
        inline_always(&mut function.attrs);
    }
    if let Some(order) = order {
        order.apply(&mut function.block, &kernel.function.sig.ident.span().unwrap().file());
    } else if !regions.is_empty() {
        *function.block = with_regions(&function.block, &|candidate| regions.contains(&candidate.number));
    }
    let prepared = prepared::expand(kernel, panels.with_hook(expansion.hook.as_ref(), &observers));
    let start = expansion.hook.as_ref().map(|hook| hook.start(observers));
    function.block.stmts.insert(0, verbatim(quote!(#watched #checks #start #code)));
    Ok(quote!(#function #original #schedule #prepared))
}

/// The statements of `twin`, which is that of `kernel` as the build script sees it. `None` where no code is wanted.
#[cfg(feature = "cuda")]
pub fn twin_code(arguments: &TokenStream, twin: &Kernel, kernel: &Kernel) -> syn::Result<Option<TokenStream>> {
    let expansion = Expansion::new(arguments, twin, kernel);
    let Handed::Built(text) = baked::handed(twin, Part::Code)? else { return Ok(None) };
    // The build script has found a fault.
    let Some(briefs) = Briefs::parse(&text) else { return baked::parse(&text, &expansion.runtime).map(Some) };
    let Some(rustc) = engine::rustc().filter(|_| env::var_os(PROBE_ROUND).is_none()) else { return Ok(None) };
    let request = expansion.request(briefs, Probes::new(kernel, &Home::Module, "").err());
    let code = expansion.ask(rustc, &request)?.code;
    code.first().map(|code| baked::parse(&code.parts[0], &expansion.runtime)).transpose()
}

impl<'a> Expansion<'a> {
    fn new(arguments: &'a TokenStream, found: &'a Kernel, kernel: &'a Kernel) -> Self {
        Self {
            arguments,
            found,
            kernel,
            runtime: dependency::runtime(),
            hook: Hook::of(found),
            tokens: OnceCell::new(),
        }
    }

    fn hide(&self, tokens: TokenStream) -> TokenStream {
        hide_arguments(tokens, &self.kernel.function.sig)
    }

    /// Items that make no code, but have rustc check the cases' types and the features that the kernel needs.
    fn compile_time_checks(&self) -> TokenStream {
        let runtime = &self.runtime;
        let cases = self.hide(type_checks(self.kernel, &quote!(#runtime::inputs::Vec)));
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
            if let Some([harness, rest]) = baked::trial(measured, &self.runtime)? {
                return Ok(match syn::parse2::<syn::LitStr>(rest.clone()) {
                    Ok(order) => Openings::of(self.hide(harness), Wire::decode(&order.value()).flatten()),
                    Err(_) => {
                        Openings::of(self.hide(harness).into_iter().chain(self.with_copies(rest)).collect(), None)
                    }
                });
            }
        }
        // The tuner compiles the crate for a few loop kernels, and all others are to stay as written.
        if env::var_os(PROBE_ROUND).is_some_and(|file| file.is_empty()) {
            return Ok(Openings::default());
        }
        // A compiler cache learns what to watch from a pass that makes no code.
        let handed = if is_mode("off") { Handed::Nothing } else { baked::handed(self.found, Part::Code)? };
        let (rustc, has_twin) = (engine::rustc(), self.kernel.attribute.gpu.is_some());
        let mut openings = match (rustc, rustc.and_then(|rustc| briefs(rustc, &handed)), round()) {
            (_, Some(briefs), Some((round, requests))) => {
                self.announce(&briefs, &requests);
                self.probed(&briefs, round)
            }
            (_, None, Some((round, _))) if has_twin => self.probed(&Briefs::default(), round),
            (Some(rustc), Some(briefs), None) => self.lifted(rustc, briefs, handed.shipped_file())?,
            _ => Openings::default(),
        };
        if let Handed::Shipped { watched, .. } = handed {
            openings.statements[0].extend(watched);
        }
        Ok(openings)
    }

    /// `dispatch` with the body in place of its placeholders. It is empty if the body cannot be copied.
    fn with_copies(&self, dispatch: TokenStream) -> TokenStream {
        KnobFunction::copies(self.kernel).map(|copies| copies.fill(dispatch)).unwrap_or_default()
    }

    fn place(&self) -> Place {
        let (function, attribute) = (&self.kernel.function, proc_macro::Span::call_site());
        let (name, body) = (function.sig.ident.span().unwrap(), function.block.brace_token.span.open().unwrap());
        let (first_line, last_line) = (attribute.line(), body.line().max(attribute.end().line()));
        Place { file: name.file(), line: name.line(), first_line, last_line }
    }

    fn tokens(&self) -> &str {
        self.tokens.get_or_init(|| digest(&self.kernel.function.to_token_stream().to_string()))
    }

    /// Two kernels that shared it would define one symbol twice, and then both run as written.
    fn identity(&self) -> String {
        let name = self.kernel.function.sig.ident.span().unwrap();
        digest(&format!("{}:{}:{} {}", name.file(), name.line(), name.column(), self.tokens()))
    }

    fn probes(&self, briefs: &Briefs) -> Result<Probes, String> {
        Probes::new(&self.kernel.with_outlines(&briefs.cases), &Home::parse(&briefs.home), &self.identity())
    }

    /// Tells the engine what the program's compilation is going to ask. Without that it only takes longer.
    fn announce(&self, briefs: &Briefs, file: &Path) {
        let request = self.request(briefs.clone(), self.probes(briefs).err()).encode();
        let _ = File::options().create(true).append(true).open(file).map(|mut file| file.write_all(request.as_bytes()));
    }

    fn probed(&self, briefs: &Briefs, Round { has_regions, errors }: Round) -> Openings {
        let Some(probes) = self.probes(briefs).ok().filter(|_| !errors.iter().any(|error| self.place().has(error)))
        else {
            return Openings::default();
        };
        let order = has_regions.then(|| RegionOrder::Probe { marker: probes.marker().to_owned(), errors });
        Openings::of(self.hide(probes.statements()), order)
    }

    /// `shipped` is the file of the briefs, if `cargo tune bake` wrote them.
    fn lifted(&self, rustc: &Rustc, briefs: Briefs, shipped: Option<&Path>) -> syn::Result<Openings> {
        let probes = self.probes(&briefs);
        let request = self.request(briefs, probes.as_ref().err().cloned());
        if env::var_os(SHIPPING).is_some() {
            return shipped.map_or(Ok(()), |file| self.ship(rustc, &request, file)).map(|()| Openings::default());
        }
        let kept = shipped.and_then(|file| shipped::read(rustc, &request, file));
        let Reply { code, copies, observers, .. } = kept.map_or_else(|| self.ask(rustc, &request), Ok)?;
        let mut openings = probes.map_or(Ok(Openings::default()), |probes| self.spliced(&code, &observers, &probes))?;
        for ((statements, dispatch), part) in openings.statements.iter_mut().zip(copies).zip(self.kernel.parts()) {
            statements
                .extend(Hook::guard(self.hook_of(part), self.with_copies(baked::parse(&dispatch, &self.runtime)?)));
        }
        Ok(openings)
    }

    fn ship(&self, rustc: &Rustc, request: &Request, file: &Path) -> syn::Result<()> {
        let error = |cause| syn::Error::new(self.kernel.function.sig.ident.span(), cause);
        let reply = engine::ask(rustc, request).map_err(error)?;
        shipped::write(rustc, request, file, reply).map_err(|cause| error(format!("cannot write its code: {cause}")))
    }

    fn request(&self, briefs: Briefs, obstacle: Option<String>) -> Request {
        let (function, text) =
            (&self.kernel.function, |tokens: &TokenStream| tokens.to_string().replace("$crate", "crate"));
        let signature = &function.sig;
        Request {
            attribute: text(self.arguments),
            function: text(&quote!(#signature {})),
            tokens: self.tokens().to_owned(),
            has_loops: has_loops(&function.block),
            is_twin: self.found.attribute.is_twin,
            obstacle,
            identity: self.identity(),
            place: self.place(),
            briefs,
        }
    }

    fn ask(&self, rustc: &Rustc, request: &Request) -> syn::Result<Reply> {
        let name = &self.kernel.function.sig.ident;
        let reply = match engine::ask(rustc, request) {
            Ok(reply) => reply,
            Err(reason) if request.is_twin => return Err(syn::Error::new(name.span(), reason)),
            Err(reason) => {
                let message = format!("`{name}` runs as written: {reason}");
                return baked::untuned(self.kernel, message, is_mode("frozen")).map(|()| Reply::default());
            }
        };
        reply.warnings.iter().cloned().for_each(baked::warn);
        reply.error.clone().map_or(Ok(reply), |message| Err(syn::Error::new(name.span(), message)))
    }

    /// A `schedule` function has none.
    fn hook_of(&self, part: Part) -> Option<&Hook> {
        self.hook.as_ref().filter(|_| part == Part::Code)
    }

    /// The modules of `all` and of `observers`, with what calls them.
    fn spliced(&self, all: &[Code], observers: &[Code], probes: &Probes) -> syn::Result<Openings> {
        let (runtime, hide) = (self.runtime.to_token_stream(), |tokens| self.hide(tokens));
        let served = Vec::from_iter(all.iter().filter_map(|code| Some((code.instance, code.region?))));
        let mut openings =
            Openings { regions: served.iter().map(|(_, region)| *region).collect(), ..Openings::default() };
        for (at, (part, statements)) in self.kernel.parts().zip(&mut openings.statements).enumerate() {
            for code in all {
                statements.extend(baked::parse(&code.parts[at], &self.runtime)?);
                let entry = code.region.is_none().then(|| probes.entry(code.instance, part, &runtime, &hide));
                statements.extend(entry.map(|entry| Hook::guard(self.hook_of(part), entry)));
            }
            if !served.is_empty() {
                statements.extend(probes.region_entry(&served, part, &runtime, &hide));
                statements.extend(self.hook_of(part).map(|_| as_written_if(Hook::is_plain())));
            }
        }
        for Code { instance, parts, .. } in observers {
            openings.observers.extend(baked::parse(&parts[0], &self.runtime)?);
            openings.observers.extend(probes.observation(*instance, Hook::observer_callback(), &runtime, &hide));
        }
        for (code, module) in all.iter().filter_map(|code| Some((code, code.parts.get(self.kernel.parts().count())?))) {
            let [layout, call] = probes.prepared_entries(code.instance, &runtime, &hide);
            openings.panels.modules.extend(baked::parse(module, &self.runtime)?);
            openings.panels.layouts.extend(layout);
            openings.panels.calls.extend(call);
        }
        Ok(openings)
    }
}

/// Without any, the body is to run as written.
fn briefs(rustc: &Rustc, handed: &Handed) -> Option<Briefs> {
    match handed {
        Handed::Nothing => None,
        Handed::Shipped { .. } if rustc.arguments.has_debug_assertions() => None,
        Handed::Built(text) | Handed::Shipped { text, .. } => Briefs::parse(text),
        Handed::Unseen => rustc.arguments.is_optimised().then(Briefs::default),
    }
}

/// That of a compilation with probes, and the file for its kernels' requests.
fn round() -> Option<(Round, PathBuf)> {
    let file = PathBuf::from(env::var_os(PROBE_ROUND)?);
    Some((Round::decode(&fs::read_to_string(&file).ok()?)?, file.with_extension(REQUESTS)))
}
