//! Compiles a C kernel's variants into static libraries that can be linked side by side.

use std::fs;
use std::path::PathBuf;

use tune_core::{Error, Failure, FailureClass, Result};
use tune_knobs::{CUnit, features};
use tune_loops::Isa;
use tune_runner::WorkDir;

use super::symbols;
use crate::builder::compiled;
use crate::{Settings, Target};

/// How much of a compiler's output is kept.
const MAX_OUTPUT: usize = 16_000;

type Compiled = Result<(), Failure>;

pub(super) struct CCompiler<'a> {
    file: String,
    settings: &'a Settings,
    work_dir: &'a WorkDir,
    folder: PathBuf,
    build: cc::Build,
}

impl<'a> CCompiler<'a> {
    pub fn new(file: String, settings: &'a Settings, target: &Target, work_dir: &'a WorkDir, folder: PathBuf) -> Self {
        let mut build = cc::Build::new();
        build
            .cargo_metadata(false)
            .cargo_warnings(false)
            .warnings(false)
            .out_dir(&folder)
            .includes(&settings.c_include);
        // Outside a build script, Cargo has not told `cc` what to build for.
        if std::env::var_os("OPT_LEVEL").is_none() {
            build.opt_level(3).debug(false).target(&target.triple).host(&target.host);
        }
        Self { file, settings, work_dir, folder, build }
    }

    /// Optimises whatever the profile says.
    pub fn optimising(mut self) -> Self {
        self.build.opt_level(3).debug(false);
        self
    }

    /// Makes a library for each unit, named after its symbol.
    pub fn libraries(&self, units: &[CUnit]) -> Result<Vec<Compiled>> {
        self.work_dir.open()?;
        fs::create_dir_all(&self.folder).map_err(Error::io("create", &self.folder))?;
        let no_compiler = |cause| Error::new(format!("cannot find a C compiler: {cause}; install one or set `CC`"));
        let tool = &self.build.try_get_compiler().map_err(no_compiler)?;
        std::thread::scope(|scope| {
            let shares = units.chunks(units.len().div_ceil(self.settings.jobs()).max(1));
            let threads: Vec<_> = shares
                .map(|share| scope.spawn(|| share.iter().map(|unit| self.library(tool, unit)).collect::<Vec<_>>()))
                .collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("compiling does not panic")).collect()
        })
    }

    /// The file's other global names would clash between variants, so a second compilation renames those too.
    fn library(&self, tool: &cc::Tool, unit: &CUnit) -> Result<Compiled> {
        if let Err(failure) = self.compile(tool, unit, &[])? {
            return Ok(Err(failure));
        }
        let archive = self.folder.join(format!("lib{}.a", unit.symbol));
        let mut others = symbols::defined_in(&fs::read(&archive).map_err(Error::io("read", &archive))?);
        let Some(position) = others.iter().position(|name| *name == unit.symbol) else {
            let message = format!("{} defines no function `{}` that is not `static`; add it", self.file, unit.function);
            return Ok(Err(Failure::new(FailureClass::BuildError, message)));
        };
        others.remove(position);
        if others.is_empty() { Ok(Ok(())) } else { self.compile(tool, unit, &others) }
    }

    fn compile(&self, tool: &cc::Tool, unit: &CUnit, renamed: &[String]) -> Result<Compiled> {
        let (mut command, symbol) = (tool.to_command(), &unit.symbol);
        let object = self.folder.join(format!("{symbol}.o"));
        // Rust never fuses a multiply and an add. In C that would round differently on each instruction set.
        if tool.is_like_msvc() {
            command.args(tool.is_like_clang_cl().then_some("-clang:-ffp-contract=off"));
            let level = match unit.isa {
                Isa::Avx2 => Some("-arch:AVX2"),
                Isa::Avx512 => Some("-arch:AVX512"),
                _ => None,
            };
            command.args(level).arg(format!("-Fo{}", object.display()));
        } else {
            let level = features(unit.isa).iter().map(|feature| format!("-m{}", feature.replace("bmi1", "bmi")));
            command.args(level).arg("-ffp-contract=off").arg("-o").arg(&object);
            command.args(tool.is_like_gnu().then_some("-fno-semantic-interposition"));
        }
        command.args(unit.definitions.iter().map(|(name, value)| format!("-D{name}={value}")));
        command.args(renamed.iter().map(|name| format!("-D{name}={symbol}_{name}")));
        command.arg(format!("-D{}={symbol}", unit.function)).args(&self.settings.c_flags).arg("-c");
        // A name that starts with a dash is still a file's.
        command.arg(if self.file.starts_with(['-', '@']) { format!("./{}", self.file) } else { self.file.clone() });
        let finished = self.work_dir.run(command, Some(self.settings.build_timeout))?;
        let result = compiled("the C compiler", finished, MAX_OUTPUT);
        if result.is_ok() {
            let archived = self.build.clone().object(&object).try_compile(symbol);
            archived.map_err(|cause| Error::new(format!("cannot archive {}: {cause}", object.display())))?;
        }
        Ok(result)
    }
}
