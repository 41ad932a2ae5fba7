//! Lifts loop kernels, for measuring and for showing. What a program runs is lifted again, by the macro.
//!
//! A kernel is compiled apart from its crate where that works, which is far quicker than within it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tune_base::Arguments;
use tune_base::wire::Wire;
use tune_core::{Error, Result, catch_panic, digest, fail_point};
use tune_lift::{INPUTS, Lifter, compile_in_rounds, lifting_arguments, uncallable};
use tune_loops::ir::{Obstacle, Position};
use tune_runner::Finished;
use tune_syntax::loops::regions::{self, RegionOrder};
use tune_syntax::loops::{CompileError, Probes};
use tune_syntax::{PROBE_ROUND, Part, TRIAL_FOLDER};

use crate::kernel::{Body, Lifted, Source};
use crate::{Fault, PlannedKernel, Tuner};

/// The kernels that could not be lifted, through no fault of their bodies.
pub type Failures<'a> = Vec<(&'a PlannedKernel, Fault)>;

struct Pending<'a> {
    planned: &'a PlannedKernel,
    probes: Probes,
}

/// What has come of the kernels so far.
#[derive(Default)]
struct Outcomes<'a> {
    lifted: Vec<(Pending<'a>, Lifted<Body>)>,
    failures: Failures<'a>,
}

impl<'a> Outcomes<'a> {
    /// A panic of `lift` is a failure of this kernel alone.
    fn add(&mut self, pending: Pending<'a>, is_apart: bool, lift: impl FnOnce(&Pending<'a>) -> Body) {
        let lift = || {
            fail_point("lift", &pending.planned.name);
            lift(&pending)
        };
        match catch_panic(lift) {
            Ok(body) => self.lifted.push((pending, Lifted { body, is_apart })),
            Err(error) => self.failures.push((pending.planned, Fault::Internal(error.at(pending.planned.heading())))),
        }
    }
}

/// The groups that stand in one crate.
fn by_crate<T>(all: impl IntoIterator<Item = T>, root: impl Fn(&T) -> PathBuf) -> impl Iterator<Item = Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    all.into_iter().for_each(|one| groups.entry(root(&one)).or_default().push(one));
    groups.into_values()
}

/// The place of the kernel whose probes have `error`. They have that of the attribute, which stands above the name.
fn blamed<'a>(kernels: &[&Pending<'a>], error: &CompileError) -> Option<&'a (PathBuf, usize)> {
    let places = kernels.iter().map(|pending| &pending.planned.location);
    places.filter(|(file, line)| file.ends_with(&error.file) && *line >= error.line).min()
}

impl Tuner<'_> {
    /// Lifts the loop kernels among `kernels`. One that needs its crate is passed over if this tuner builds none.
    pub fn lift<'a>(&self, kernels: impl IntoIterator<Item = &'a PlannedKernel>) -> Result<Failures<'a>> {
        let (mut simple, mut others, mut outcomes) = (Vec::new(), Vec::new(), Outcomes::default());
        for (number, planned) in kernels.into_iter().enumerate() {
            if !planned.kernel.awaits_lifting() {
                continue;
            }
            let syntax = planned.kernel.syntax();
            // The same words may mean other items in another module, and a harness needs what its cases use.
            let needs_crate = planned.reach.surroundings.scopes.len() > 1
                || (self.may_rebuild() && (!planned.reach.of_cases.is_empty() || syntax.has_macros));
            match Probes::new(syntax, &planned.home, &number.to_string()) {
                Ok(probes) if needs_crate => others.push(Pending { planned, probes }),
                Ok(probes) => simple.push(Pending { planned, probes }),
                Err(reason) => {
                    let body = planned.kernel.lift(Err(Obstacle::new(&reason)));
                    planned.kernel.keep(Lifted { body, is_apart: true });
                }
            }
        }
        others.extend(self.lift_apart(simple, &mut outcomes)?);
        for kernels in by_crate(others, |pending| pending.planned.root.clone()).filter(|_| self.may_rebuild()) {
            self.lift_within_crate(kernels, &mut outcomes)?;
        }
        let is_divisible = |(pending, lifted): &mut (Pending<'_>, Lifted<Body>)| {
            lifted.body.instances().is_some_and(|instances| instances.needs_regions())
                && regions::has_loops(&pending.probes.syntax.function.block)
        };
        let divisible = Vec::from_iter(outcomes.lifted.extract_if(.., is_divisible));
        for kernels in by_crate(divisible, |(pending, _)| pending.planned.root.clone()).filter(|_| self.may_rebuild()) {
            self.divide(kernels, &mut outcomes)?;
        }
        outcomes.lifted.into_iter().for_each(|(pending, lifted)| pending.planned.kernel.keep(lifted));
        Ok(outcomes.failures)
    }

    /// Runs `command`, and gives the LLVM IR in `output` or what rustc printed.
    fn emit(&self, mut command: Command, output: &Path) -> Result<Result<String, String>> {
        command.env_remove("CARGO_MAKEFLAGS").env_remove("MAKEFLAGS").env("TMPDIR", self.work_dir.path(""));
        match self.work_dir.run(command, None)? {
            Finished::Exited(status, _) if status.success() => {
                fs::read_to_string(output).map(Ok).map_err(Error::io("read", output))
            }
            Finished::Exited(_, printed) => Ok(Err(printed)),
            Finished::TimedOut(_) => unreachable!("it has no limit"),
        }
    }

    /// Gives back those that do not compile apart.
    fn lift_apart<'a>(&self, kernels: Vec<Pending<'a>>, outcomes: &mut Outcomes<'a>) -> Result<Vec<Pending<'a>>> {
        if kernels.is_empty() {
            return Ok(kernels);
        }
        self.work_dir.open()?;
        let write = |name: &str, text: &str| {
            fs::write(self.work_dir.path(name), text).map_err(Error::io("write", &self.work_dir.path(name)))
        };
        let copies: Vec<_> = kernels.iter().map(|pending| pending.planned.apart(pending.probes.statements())).collect();
        let file = |number: usize| format!("kernel{number}.rs");
        copies.iter().enumerate().try_for_each(|(number, copy)| write(&file(number), &copy.text))?;
        let is_broken = |number: usize, errors: &[CompileError]| errors.iter().any(|error| error.file == file(number));
        let (output, toolchain) = (self.work_dir.path("apart.ll"), self.toolchain());
        let compiled = compile_in_rounds(|errors, _| {
            let modules = (0..copies.len())
                .filter(|&number| !is_broken(number, errors))
                .map(|number| format!("mod kernel{number};\n"));
            write("apart.rs", &(INPUTS.to_owned() + &String::from_iter(modules)))?;
            let words = ["apart.rs", "--edition=2021", "-Copt-level=3", "-Cpanic=abort"].map(str::to_owned);
            let mut command = Command::new(&toolchain.rustc);
            command.args(lifting_arguments(Arguments::new(words.into_iter().chain(toolchain.flags.clone())), &output));
            command.current_dir(self.work_dir.path(""));
            self.emit(command, &output)
        })?;
        let Ok(text) = &compiled.text else { return Ok(kernels) };
        let (lifter, mut left) = (Lifter::new(text), Vec::new());
        for (number, (pending, copy)) in kernels.into_iter().zip(&copies).enumerate() {
            if is_broken(number, &compiled.errors) {
                left.push(pending);
            } else {
                let origin = |position: Position| copy.origin(position.line);
                outcomes.add(pending, true, |Pending { planned, probes }| {
                    planned.kernel.lift(Ok(Source { lifter: &lifter, probes, origin: &origin }))
                });
            }
        }
        Ok(left)
    }

    /// Compiles the one crate of `kernels` with their probes. The inner error says why that cannot be done.
    fn compile_crate(
        &self,
        kernels: &[&Pending<'_>],
        has_regions: bool,
    ) -> Result<Result<(String, Vec<CompileError>)>> {
        let invocation = match self.invocation(kernels[0].planned) {
            Ok(invocation) => invocation,
            Err(error) => return Ok(Err(error)),
        };
        let (folder, output) = (self.work_dir.path("probes"), self.work_dir.path("crate.ll"));
        let compiled = compile_in_rounds(|errors, options| {
            let _ = fs::remove_dir_all(&folder);
            fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
            for Pending { planned, probes } in kernels {
                let order = has_regions
                    .then(|| RegionOrder::Probe { marker: probes.marker().to_owned(), errors: errors.to_vec() });
                // Only probes that compile get as far as regions.
                if has_regions || errors.iter().all(|error| blamed(kernels, error) != Some(&planned.location)) {
                    let path = folder.join(planned.located_file(Part::Code));
                    fs::write(&path, trial_text(&probes.statements().to_string(), order))
                        .map_err(Error::io("write", &path))?;
                }
            }
            let mut command = invocation.command(|arguments| lifting_arguments(arguments, &output));
            // Made-up integers overflow, and variants are checked against a body that wraps.
            command.args(tune_lift::UNCHECKED).args(options).env(TRIAL_FOLDER, &folder).env(PROBE_ROUND, "");
            self.emit(command, &output)
        })?;
        // The build itself is about to show the errors, and better.
        Ok(compiled.text.map(|text| (text, compiled.errors)).map_err(|_| Error::new("its crate does not compile")))
    }

    fn lift_within_crate<'a>(&self, mut kernels: Vec<Pending<'a>>, outcomes: &mut Outcomes<'a>) -> Result<()> {
        // A kernel and its twin are one function, which takes the probes of only one.
        for Pending { planned, probes } in &mut kernels {
            let identity = digest(&format!("{:?} {}", planned.location, probes.syntax.function.sig.ident));
            *probes = Probes::new(&probes.syntax, &planned.home, &identity).map_err(Error::new)?;
        }
        let all = Vec::from_iter(&kernels);
        let (text, errors) = match self.compile_crate(&all, false)? {
            Ok(compiled) => compiled,
            Err(error) => {
                let failure = |pending: &Pending<'a>| {
                    (pending.planned, Fault::Unbuilt(error.clone().at(pending.planned.heading())))
                };
                outcomes.failures.extend(kernels.iter().map(failure));
                return Ok(());
            }
        };
        let own =
            |pending: &Pending<'_>| errors.iter().find(|error| blamed(&all, error) == Some(&pending.planned.location));
        let (errors, lifter) = (Vec::from_iter(kernels.iter().map(own)), Lifter::new(&text));
        for (pending, error) in kernels.into_iter().zip(errors) {
            outcomes.add(pending, false, |Pending { planned, probes }| {
                let source = Source { lifter: &lifter, probes, origin: &Some };
                planned.kernel.lift(error.map_or(Ok(source), |error| Err(uncallable(error))))
            });
        }
        Ok(())
    }

    /// Seeks the regions of `kernels`. Where the crate does not compile with them, all stays as it is.
    fn divide<'a>(&self, kernels: Vec<(Pending<'a>, Lifted<Body>)>, outcomes: &mut Outcomes<'a>) -> Result<()> {
        let Ok((text, _)) = self.compile_crate(&Vec::from_iter(kernels.iter().map(|(pending, _)| pending)), true)?
        else {
            outcomes.lifted.extend(kernels);
            return Ok(());
        };
        let lifter = Lifter::new(&text);
        for (pending, Lifted { mut body, .. }) in kernels {
            outcomes.add(pending, false, |pending| {
                if let Some(instances) = body.instances() {
                    lifter.divide(&pending.probes, instances);
                }
                body
            });
        }
        Ok(())
    }
}

/// What the macro reads in place of a loop kernel's brief: `statements` for its start, and the regions to offer.
pub(crate) fn trial_text(statements: &str, order: Option<RegionOrder>) -> String {
    let order = order.encode();
    format!("{{ {statements} }} {{ {order:?} }}")
}
