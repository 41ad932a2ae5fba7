//! Answers the macro: lifts each loop kernel of the crate that rustc is compiling, and generates its code.

mod generate;
mod replay;
#[cfg(feature = "cuda")]
mod twin;

use std::io;

use proc_macro2::TokenStream;
use tune_base::wire::Wire;
use tune_core::{Error, Result, catch_panic};
use tune_loops::Brief;
use tune_syntax::loops::{Code, Probes, Reply, Request};
use tune_syntax::{Home, Kernel};

use self::generate::{Generated, Generator};
use self::replay::{Compilation, Replay};

/// Serves one rustc, until that ends.
pub fn serve() -> Result<()> {
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    let Some(first) = Request::receive(&mut input) else { return Ok(()) };
    let compilation = Compilation::new(&first.rustc, &first.arguments);
    let lifters = Default::default();
    for request in [first].into_iter().chain(std::iter::from_fn(|| Request::receive(&mut input))) {
        let reply = Answer { compilation: &compilation, lifters: &lifters, request: &request }.reply();
        reply.send(&mut output).map_err(|cause| Error::new(format!("cannot answer the macro: {cause}")))?;
    }
    Ok(())
}

struct Answer<'a, 'b> {
    compilation: &'a Compilation,
    lifters: &'b generate::Lifters<'a>,
    request: &'b Request,
}

impl Answer<'_, '_> {
    fn reply(&self) -> Reply {
        #[cfg(feature = "cuda")]
        if self.request.is_twin {
            return self.twin_reply();
        }
        let Some(brief) = self.brief() else { return Reply::default() };
        let mut reply = Reply::default();
        let reasons = match self.generated(Replay::default(), |generator| generator.run(&brief)) {
            Ok(generated) => self.add(generated, &brief, &mut reply),
            Err(reason) => Vec::from_iter(reason),
        };
        self.report(&brief, reasons, &mut reply);
        if reply.code.is_empty() {
            reply.copies = brief.copies;
        }
        if self.compilation.is_quiet() {
            (reply.warnings, reply.error) = Default::default();
        }
        reply
    }

    /// The one for this target. A kernel that the build script did not find gets an empty one.
    fn brief(&self) -> Option<Brief> {
        let (targets, levels) = (&self.request.briefs.targets, || self.compilation.levels());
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
        Ok(kernel.gpu_twin().filter(|_| self.request.is_twin).unwrap_or(kernel))
    }

    /// The error has no reason if the crate itself is at fault, which rustc is about to say.
    fn generated<T>(
        &self,
        replay: Replay,
        work: impl FnOnce(Generator<'_, '_>) -> Result<T>,
    ) -> Result<T, Option<String>> {
        let Self { compilation, lifters, request } = *self;
        request.obstacle.clone().map_or(Ok(()), Err)?;
        let compiled = compilation.compiled(replay).map_err(|error| error.to_string())?;
        let generate = || {
            let probes = Probes::new(&self.kernel()?, &Home::parse(&request.briefs.home), &request.identity);
            work(Generator { compilation, lifters, request, probes: probes.map_err(Error::new)? })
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

    fn outgrown(&self, name: &str, reason: &str) -> String {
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
        if is_whole && is_promised && !self.compilation.arguments.has_checks() {
            reply.error = Some(format!("`AUTOTUNE=frozen`, and autotune.json has a schedule, but {message}"));
        } else {
            reply.warnings.push(format!("{}: {message}", self.place()));
        }
    }
}
