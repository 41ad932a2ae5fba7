//! The baked files that a package should have. They depend on its source and `autotune.json` alone.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use tune_core::{Database, Error, Result, digest, read_text};
use tune_driver::{PlannedKernel, Records};
use tune_loops::Isa;
use tune_syntax::{Part, RELEASE, SHIPPED_TITLE};

use crate::features;
use crate::project::Project;
use crate::workspace::{Member, Workspace};

/// A kind of target that gets code of its own.
struct Kind {
    arch: &'static str,
    /// The target feature that gives it vectors.
    feature: &'static str,
    /// What stands for it if no record names a triple.
    triple: &'static str,
}

/// The last is for all other targets.
const KINDS: [Kind; 4] = [
    Kind { arch: "x86_64", feature: "sse2", triple: "x86_64-unknown-linux-gnu" },
    Kind { arch: "aarch64", feature: "neon", triple: "aarch64-unknown-linux-gnu" },
    Kind { arch: "wasm32", feature: "simd128", triple: "wasm32-unknown-unknown" },
    Kind { arch: "riscv64", feature: "", triple: "riscv64gc-unknown-linux-gnu" },
];

impl Kind {
    fn cfg(&self) -> String {
        if self.feature.is_empty() {
            let others = KINDS.iter().filter(|kind| !kind.feature.is_empty());
            return format!("not(any({}))", Vec::from_iter(others.map(Self::cfg)).join(", "));
        }
        format!("all(target_arch = {:?}, target_feature = {:?})", self.arch, self.feature)
    }
}

/// The package for one kind of target and one set of features.
struct View {
    kind: usize,
    project: Project,
    records: Records,
}

pub struct Views(Vec<View>);

/// One part of one kernel, by kind of target.
pub struct File<'a> {
    part: Part,
    versions: BTreeMap<usize, (&'a View, &'a PlannedKernel)>,
}

impl Views {
    pub fn of(workspace: &Workspace, project: &Project) -> Result<Self> {
        let (member, database) = (&project.member, Database::open(&project.database_path())?);
        let mut counts = BTreeMap::<_, usize>::new();
        database.records.iter().for_each(|stored| *counts.entry(stored.record.key.target.as_str()).or_default() += 1);
        let levels = |triple: &str| workspace.package(member, triple).map(|package| package.cargo.target.levels);

        let mut views = Vec::new();
        for (kind, Kind { arch, feature, triple: typical }) in KINDS.into_iter().enumerate() {
            let own = Isa::levels(arch, &[feature]);
            // Whoever builds the package decides whether WebAssembly has vectors.
            let is_own = |triple: &str| {
                (arch == "wasm32" && triple.starts_with(arch)) || levels(triple).is_ok_and(|levels| levels == own)
            };
            let recorded = counts.iter().filter(|(triple, _)| is_own(triple));
            let triple = recorded.max_by_key(|(_, count)| **count).map_or(typical, |(triple, _)| triple);
            for features in features::common_sets(&member.folder)? {
                let mut project = Project::read(workspace, Member { features, ..member.clone() }, triple)?;
                project.plan.target.levels = own.clone();
                views.push(View { kind, records: project.records(&database, Vec::new())?, project });
            }
        }
        Ok(Self(views))
    }

    /// By name. Where features change a kernel's key, the first set with records counts.
    pub fn files(&self) -> Result<BTreeMap<String, File<'_>>> {
        let mut files = BTreeMap::<_, File<'_>>::new();
        for (view, kernel) in self.0.iter().flat_map(|view| view.project.plan.kernels.iter().map(move |it| (view, it)))
        {
            let syntax = kernel.kernel.syntax();
            let refusal =
                |reason: &str| Error::new(format!("`{}` cannot be baked: {reason}", kernel.name)).at(&kernel.place);
            if syntax.attribute.needs_script() {
                let language = if kernel.is_for_gpu() { "CUDA" } else { "C" };
                let remedy = "keep build.rs, and publish autotune.json";
                return Err(refusal(&format!("only a build script can compile {language}; {remedy}")));
            }
            for part in syntax.parts().filter(|&part| part == Part::Code || !syntax.has_brief()) {
                let file = files.entry(syntax.shipped_file(part)).or_insert(File { part, versions: BTreeMap::new() });
                let known = file.versions.entry(view.kind).or_insert((view, kernel));
                if std::ptr::eq(known.0, view) && inputs(view, known.1) != inputs(view, kernel) {
                    return Err(refusal(&format!(
                        "the kernel at {} has its name and tokens; rename one",
                        known.1.place
                    )));
                }
                if !has_records(known.0, known.1) && has_records(view, kernel) {
                    *known = (view, kernel);
                }
            }
        }
        Ok(files)
    }
}

fn has_records(view: &View, kernel: &PlannedKernel) -> bool {
    kernel.cases().iter().all(|case| !view.records.current(kernel, case).is_empty())
}

/// All that the generated code depends on, but for what the file's name and its header cover.
fn inputs(view: &View, kernel: &PlannedKernel) -> String {
    let home = kernel.home.header().unwrap_or_default();
    let mut text = format!("{} {home} {}", kernel.fingerprint, view.records.wrong_answer(kernel).is_some());
    for case in kernel.cases() {
        let current = view.records.current(kernel, case);
        let mut records = if current.is_empty() { view.records.older(kernel, case) } else { current };
        records.sort_by_key(|(_, record)| &record.key);
        let records: Vec<_> =
            records.into_iter().map(|(_, it)| (&it.key.machine, &it.sizes, &it.checked_sizes, &it.config)).collect();
        let _ = write!(text, "\n{}", serde_json::json!([kernel.case_key(case), case.weight, records]));
    }
    text
}

pub fn is_generated(path: &Path) -> bool {
    read_text(path).is_ok_and(|text| text.starts_with(SHIPPED_TITLE))
}

impl File<'_> {
    fn first(&self) -> (&View, &PlannedKernel) {
        *self.versions.values().next().expect("a file is made for a kernel")
    }

    pub fn kernel(&self) -> &str {
        &self.first().1.name
    }

    /// The file in which the kernel stands.
    pub fn source(&self) -> &Path {
        &self.first().1.location.0
    }

    /// The seal covers the inputs and `code`, so that checking a file generates nothing and still sees an edit.
    fn header(&self, code: &str) -> String {
        let inputs: String =
            self.versions.iter().map(|(kind, (view, it))| format!("{kind} {}\n", inputs(view, it))).collect();
        format!("{SHIPPED_TITLE}. Do not edit.\n// seal {}\n{RELEASE}\n", digest(&(inputs + code)))
    }

    pub fn is_current_at(&self, path: &Path) -> bool {
        let text = read_text(path).unwrap_or_default().replace('\r', "");
        text.split_once("\n\n").is_some_and(|(header, code)| self.header(code) == format!("{header}\n"))
    }

    pub fn text(&self) -> Result<String> {
        let mut code = String::new();
        for (&kind, (view, kernel)) in &self.versions {
            let parts = view.project.with_tools(|tools| kernel.bake(Some(&view.records), &tools.baker()))?;
            for (_, text) in parts.into_iter().filter(|(part, text)| *part == self.part && !text.is_empty()) {
                if kernel.kernel.syntax().has_brief() {
                    code += &text;
                } else {
                    let _ = writeln!(
                        code,
                        "#[cfg(all(not(debug_assertions), {}))]\n{{\n{}\n}}",
                        KINDS[kind].cfg(),
                        text.trim_end()
                    );
                }
            }
        }
        Ok(format!("{}\n{code}", self.header(&code)))
    }
}
