//! The reply to one kernel: the one that was kept, or else new code and what is to be said of it.

use std::cell::RefCell;
use std::collections::HashMap;

use proc_macro2::TokenStream;
use tune_core::{Error, Result, catch_panic, digest};
use tune_loops::{Baked, Brief};
use tune_syntax::loops::{Briefs, Code, Probes, Reply, Request, Seal};
use tune_syntax::{Home, Kernel};

use super::compilation::{Compilation, Replay};
use super::generate::{Generated, Generator, Modules};
use super::kept::KeptFile;
use super::libraries::{Libraries, Library};
use crate::code_cache::engine_identity;

pub struct Answer<'a, 'b> {
    pub modules: &'b Modules<'a>,
    /// `None` if generated code has to be compiled with the user's crate.
    pub libraries: Option<&'b Libraries>,
    pub request: Request,
    /// How many of the crate's kernels so far have had each name, which those that a macro makes may share.
    pub namesakes: &'b RefCell<HashMap<String, usize>>,
}

/// A reply whose libraries may still be compiling.
pub struct Draft<'a, 'b> {
    answer: Answer<'a, 'b>,
    /// With all code in it.
    reply: Reply,
    /// Code that calls libraries, to replace that.
    linked: Option<(Vec<Code>, Vec<Library>)>,
    /// Where to keep it, if it is new.
    file: Option<KeptFile>,
}

impl<'a, 'b> Draft<'a, 'b> {
    /// One that is complete.
    pub fn of(reply: Reply, answer: Answer<'a, 'b>) -> Self {
        Self { answer, reply, linked: None, file: None }
    }

    pub fn finish(self) -> Reply {
        let Self { answer, mut reply, linked, file } = self;
        if let Some(((code, started), libraries)) = linked.zip(answer.libraries) {
            let finished = Vec::from_iter(started.into_iter().map(|library| libraries.finish(library)));
            match finished.into_iter().collect() {
                Ok(names) => (reply.code, reply.libraries) = (code, names),
                Err(cause) => {
                    let effect = "each build compiles this kernel's code again, since its library cannot be built";
                    reply.warnings.push(format!("{}: {effect}: {cause}", answer.place()));
                }
            }
        }
        if answer.compilation().is_quiet() {
            reply.warnings.clear();
            // Only a twin cannot do without code.
            reply.error.take_if(|_| !answer.request.is_twin);
        }
        if let Some(file) = file
            && let Some(sealed) = answer.with_seal(|seal| seal.close(&reply))
        {
            file.write(&sealed);
        }
        reply
    }
}

impl<'a, 'b> Answer<'a, 'b> {
    pub fn compilation(&self) -> &'a Compilation {
        self.modules.compilation
    }

    pub fn draft(self) -> Draft<'a, 'b> {
        let Briefs { is_observed, targets, .. } = &self.request.briefs;
        let observers = is_observed.then(|| self.generated(Replay::default(), |generator| generator.observers()));
        let mut reply = Reply { observers: observers.and_then(Result::ok).unwrap_or_default(), ..Reply::default() };
        let Some(brief) = self.brief().filter(|_| !(*is_observed && targets.is_empty())) else {
            return Draft::of(reply, self);
        };
        let name = self.unique_name(&brief.name);
        let file = KeptFile::new(&self.compilation().rustc, &name, "reply");
        if let Some(reply) = self.kept(&file) {
            return Draft::of(reply, self);
        }
        let mut linked = None;
        let reasons = match self.generated(Replay::default(), |generator| generator.run(&brief, &name)) {
            Ok(generated) => {
                linked = self.linked(&generated.instances, &name);
                self.add(generated, &brief, &mut reply)
            }
            Err(reason) => Vec::from_iter(reason),
        };
        // A failure may pass, as that of a full disk does.
        let file = reasons.is_empty().then_some(file);
        self.report(&brief, reasons, &mut reply);
        if reply.code.is_empty() {
            reply.copies = brief.copies;
        }
        Draft { answer: self, reply, linked, file }
    }

    fn unique_name(&self, name: &str) -> String {
        let mut namesakes = self.namesakes.borrow_mut();
        match *namesakes.entry(name.to_owned()).and_modify(|earlier| *earlier += 1).or_default() {
            0 => name.to_owned(),
            earlier => format!("{name} {earlier}"),
        }
    }

    fn with_seal<T>(&self, work: impl FnOnce(Seal<'_>) -> T) -> T {
        let generator = engine_identity() + self.libraries.map_or("", Libraries::identity);
        let ir_digest = |subject| self.modules.ir_digest(&self.request.identity, subject);
        work(Seal { request: &self.request, generator: &generator, ir_digest: &ir_digest })
    }

    fn kept(&self, file: &KeptFile) -> Option<Reply> {
        let text = file.read()?;
        let reply = self.with_seal(|seal| seal.open(&text))?;
        reply.libraries.iter().all(|name| self.libraries.is_some_and(|all| all.reuse(name))).then_some(reply)
    }

    /// Starts to compile a library for each module, and gives the code that calls them.
    fn linked(&self, instances: &[Baked], name: &str) -> Option<(Vec<Code>, Vec<Library>)> {
        let (libraries, mut code, mut started) = (self.libraries?, Vec::new(), Vec::new());
        for baked in instances.iter().filter(|baked| !baked.modules.is_empty()) {
            let mut parts = baked.modules.clone();
            for (module, linkage) in parts.iter_mut().zip(&baked.linkages) {
                let Some(linkage) = linkage else { continue };
                let symbol = format!("autotune_{}", digest(&[libraries.package(), name, module].join(" ")));
                let library = libraries.start(name, &linkage.library(module, &symbol));
                *module = linkage.stub(&library.name, &symbol);
                started.push(library);
            }
            code.push(Code { instance: baked.instance, region: baked.region, parts });
        }
        Some((code, started))
    }

    /// The one for this target. A kernel that the build script did not find gets an empty one.
    fn brief(&self) -> Option<Brief> {
        let (targets, levels) = (&self.request.briefs.targets, || self.compilation().levels());
        let mut all = targets.iter().filter_map(|text| serde_json::from_str::<Brief>(text).ok());
        match targets.len() {
            0 => {
                let name = self.kernel().ok()?.function.sig.ident.to_string();
                Some(Brief { name, levels: levels().to_vec(), ..Brief::default() })
            }
            _ => all.find(|brief| brief.levels == levels()),
        }
    }

    fn kernel(&self) -> Result<Kernel> {
        let parse = |text: &str| text.parse::<TokenStream>().map_err(Error::new);
        let kernel =
            Kernel::parse(parse(&self.request.attribute)?, parse(&self.request.function)?).map_err(Error::new)?;
        Ok(kernel
            .gpu_twin()
            .filter(|_| self.request.is_twin)
            .unwrap_or_else(|| kernel.with_outlines(&self.request.briefs.cases)))
    }

    /// The error has no reason if the crate itself is at fault, which rustc is about to say.
    pub fn generated<T>(
        &self,
        replay: Replay,
        work: impl FnOnce(Generator<'_, '_>) -> Result<T>,
    ) -> Result<T, Option<String>> {
        let (modules, request) = (self.modules, &self.request);
        request.obstacle.clone().map_or(Ok(()), Err)?;
        let compiled = self.compilation().compiled(replay).map_err(|error| error.to_string())?;
        let generate = || {
            let probes = Probes::new(&self.kernel()?, &Home::parse(&request.briefs.home), &request.identity);
            work(Generator { modules, request, probes: probes.map_err(Error::new)? })
        };
        match (&compiled.text, compiled.errors.iter().find(|error| request.place.has(error))) {
            (Err(printed), _) if compiled.errors.is_empty() => {
                let first = printed.lines().next().unwrap_or_default();
                Err(Some(format!("rustc failed on a copy of its crate: {first}")))
            }
            (Err(_), _) => Err(None),
            (Ok(_), Some(error)) => Err(Some(tune_lift::uncallable(error).to_string())),
            (Ok(_), None) => catch_panic(generate).flatten().map_err(|error| Some(error.to_string())),
        }
    }

    /// Puts the code into `reply`, and gives why the instances without any run as written.
    fn add(&self, Generated { instances, mut obstacles }: Generated, brief: &Brief, reply: &mut Reply) -> Vec<String> {
        for baked in &instances {
            let has_code = instances.iter().any(|other| other.instance == baked.instance && !other.modules.is_empty());
            obstacles.extend(baked.obstacle.clone().filter(|_| !has_code));
            reply.warnings.extend(baked.outgrown.iter().map(|reason| self.outgrown(&brief.name, reason)));
        }
        let with_code = instances.into_iter().filter(|baked| !baked.modules.is_empty());
        reply.code = with_code
            .map(|baked| Code { instance: baked.instance, region: baked.region, parts: baked.modules })
            .collect();
        obstacles
    }

    pub fn outgrown(&self, name: &str, reason: &str) -> String {
        let remedy = format!("the nearest legal schedule is used until you run `cargo tune {name}`");
        format!("{}: a record of `{name}` does not fit its loops: {reason}; {remedy}", self.place())
    }

    fn place(&self) -> String {
        format!("{}:{}", self.request.place.file, self.request.place.line)
    }

    /// Says why the kernel, or else one of its instances, runs as written.
    fn report(&self, brief: &Brief, mut reasons: Vec<String>, reply: &mut Reply) {
        reasons.dedup();
        if reasons.is_empty() {
            return;
        }
        let is_whole = reply.code.is_empty();
        let subject = format!("{}`{}`", if is_whole { "" } else { "an instance of " }, brief.name);
        let message = format!("{subject} runs as written: {}", reasons.join("; "));
        let is_promised = brief.has_schedules() && tune_syntax::is_mode("frozen");
        if is_whole && is_promised && !self.compilation().rustc.arguments.has_checks() {
            reply.error = Some(format!("`AUTOTUNE=frozen`, and autotune.json has a schedule, but {message}"));
        } else {
            reply.warnings.push(format!("{}: {message}", self.place()));
        }
    }
}
