//! One of the benchmark's loop kernels on one case, ready to be built and timed.

use std::time::Duration;

use autotune_tests::lifting::{Lifted, lift};
use quote::ToTokens;
use tune_core::Config;
use tune_driver::{Artifact, BatchBuilder, Compiler, Executor, LocalExecutor, Problem, Settings, Toolchain, WorkDir};
use tune_loops::{Isa, LoopSpace, Machine, Sizes};

const SOURCES: [&str; 3] = [
    include_str!("../../kernels/src/products.rs"),
    include_str!("../../kernels/src/workloads.rs"),
    include_str!("../../kernels/src/others.rs"),
];

pub struct SearchSetup {
    lifted: Lifted,
    sizes: Sizes,
}

impl SearchSetup {
    pub fn new(name: &str, case: &str) -> Self {
        let items = SOURCES.iter().flat_map(|source| syn::parse_file(source).expect("valid Rust").items);
        let mut functions = items.filter_map(|item| if let syn::Item::Fn(it) = item { Some(it) } else { None });
        let mut function = functions.find(|it| it.sig.ident == name).expect("a kernel of the benchmark");
        function.attrs.clear();
        let lifted = lift(&format!("#[autotune(case({case}))] {}", function.into_token_stream()));
        let kernel = lifted.kernel();
        let sizes = kernel.sizes(&kernel.literal_sizes(0).expect("literal sizes"));
        Self { lifted, sizes }
    }

    pub fn space(&self) -> LoopSpace<'_> {
        self.lifted.kernel().space(&self.sizes, Machine::typical(Isa::Avx2))
    }

    pub fn with_tools<T>(
        &self,
        work: impl FnOnce(&mut BatchBuilder<'_>, &mut dyn tune_core::Runner<Artifact>) -> T,
    ) -> T {
        let (kernel, sizes) = (self.lifted.kernel(), &self.sizes);
        let folder = tempfile::tempdir().expect("a temporary folder");
        let toolchain = Toolchain { rustc: "rustc".into(), flags: Vec::new() };
        let work_dir = WorkDir::new(folder.path().join("trials"));
        let compiler = Compiler::new(&toolchain, &work_dir, folder.path()).expect("a working rustc");
        let harness =
            compiler.library(&self.lifted.harness_source(kernel), None).expect("a working rustc").expect("a harness");

        let problem = Problem { kernel, case: 0, sizes: sizes.clone(), awkward: Vec::new(), seed: 0 };
        let settings = Settings::default();
        let executor = LocalExecutor::new(&work_dir);
        let mut runner = executor.runner(settings.harness(harness), problem.setup());
        let source = |configs: &[Config], purpose| kernel.variants_source(configs, Some(sizes), purpose);
        let jobs = std::thread::available_parallelism().map_or(1, usize::from);
        work(
            &mut BatchBuilder { compiler: &compiler, source: &source, jobs, timeout: Duration::from_secs(600) },
            &mut *runner,
        )
    }
}
