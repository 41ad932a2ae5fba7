//! Kernels as people write them: PolyBench's algorithms, and image, audio and inference code.

use std::time::Duration;

use autotune_tests::lifting::{Lifted, corpus, lift_all};
use tune_core::{Builder, Config, Outcome, Purpose, Timing};
use tune_driver::{
    BatchBuilder, Compiler, Executor, LocalExecutor, MachineName, Problem, Settings, Toolchain, WorkDir,
};
use tune_loops::{Isa, LoopKernel, Machine, Sizes};

/// `CORPUS=a,b` picks kernels by name, and `CORPUS_FILE` names a file to take them from.
/// `CORPUS_ISA` names a level, and `CORPUS_FORM` a word that picks forms.
fn analysed() -> impl Iterator<Item = Lifted> {
    let chosen = std::env::var("CORPUS").ok();
    let file = std::env::var_os("CORPUS_FILE").map(|path| lift_all(&std::fs::read_to_string(path).unwrap()));
    let all = file.unwrap_or_else(|| corpus().collect());
    all.into_iter()
        .filter(move |lifted| chosen.as_ref().is_none_or(|chosen| chosen.split(',').any(|it| it == lifted.name)))
}

#[test]
fn every_kernel_has_a_schedule() {
    let reason = |lifted: Lifted| {
        let lack = |kernel: &LoopKernel| {
            let sizes = kernel.guessed_sizes(Some(0));
            kernel.lack_of_schedules(&sizes, Isa::Avx2).filter(|_| kernel.accepts(&sizes))
        };
        Some(format!("{}: {}", lifted.name, lifted.obstacle().or_else(|| lack(lifted.kernel()))?))
    };
    let as_written: Vec<_> = analysed().filter_map(reason).collect();
    assert_eq!(as_written, Vec::<String>::new());
}

/// The speed-up of the unmeasured choice and of each form, or how it failed. The first is also timed at about a
/// hundredth of the work.
fn measure(
    lifted: &Lifted,
    kernel: &LoopKernel,
    compiler: &Compiler<'_>,
    work_dir: &WorkDir,
) -> Result<Vec<Result<String, String>>, String> {
    let harness = compiler.library(&lifted.harness_source(kernel), None).unwrap().map_err(|failure| failure.message)?;
    let (case, executor, harness) =
        (kernel.cases()[0], LocalExecutor::new(work_dir), Settings::default().harness(harness));
    let given = executor.ask(&harness, format!("sizes {case} {}", 1u64 << 32)).unwrap().map_err(|it| it.message)?;
    let given: Vec<_> = given.split_whitespace().map(|word| word.parse().ok()).collect();
    let fits = |sizes: &Sizes| {
        let problem = Problem { kernel, case, sizes: sizes.clone(), awkward: Vec::new(), seed: 0 };
        kernel.accepts(sizes)
            && executor.ask(&harness, problem.request("fits")).unwrap().is_ok_and(|reply| reply.trim() == "1")
    };
    let mut tries =
        [kernel.sizes(&given)].into_iter().chain((4..24).map_while(|bits| kernel.sizes_for_data(&given, 1 << bits)));
    let Some(sizes) = tries.find(fits) else { return Ok(vec![Ok("the entry check refuses the case".into())]) };
    let isa = std::env::var("CORPUS_ISA").ok().and_then(|name| Isa::named(&name)).unwrap_or(MachineName::of_host().isa);
    let forms = kernel.space(&sizes, Machine::typical(isa)).each_form().into_iter().map(|form| form.0);
    let word = std::env::var("CORPUS_FORM").unwrap_or_default();
    let forms = forms.filter(|config| kernel.describe(config).contains(&word));
    let configs = Vec::from_iter([Config::new(), kernel.unmeasured_config(case, isa)].into_iter().chain(forms));
    let source = |configs: &[Config], purpose| kernel.variants_source(configs, Some(&sizes), purpose);
    let built = BatchBuilder { compiler, source: &source, jobs: 2, timeout: Duration::from_secs(40) }
        .build(&configs, Purpose::Final)
        .unwrap();
    let built = built.into_iter().collect::<Result<Vec<_>, _>>().map_err(|failure| failure.message)?;

    let work = kernel.operations(&sizes);
    let smaller =
        (0..8).flat_map(|halvings| kernel.awkward_sizes_within(&sizes, 6, work / f64::from(50 << halvings), 0));
    let has_same_form = |other: &Sizes| {
        let forms = kernel.space(other, Machine::typical(isa)).each_form();
        forms.iter().any(|(config, _)| config.get("form") == configs[1].get("form"))
    };
    let distance = |other: &Sizes| (100.0 * kernel.operations(other) / work).ln().abs();
    let hundredth = smaller
        .filter(|it| distance(it) < 1.5 && fits(it) && has_same_form(it))
        .min_by(|a, b| distance(a).total_cmp(&distance(b)));
    let mut lines = Vec::new();
    for (sizes, count) in [(sizes.clone(), configs.len())].into_iter().chain(hundredth.map(|sizes| (sizes, 2))) {
        let problem = Problem { kernel, case, awkward: kernel.awkward_sizes(&sizes, 12, 0), sizes, seed: 0 };
        executor.open(&harness, &problem.setup(), Duration::MAX).unwrap().map_err(|failure| failure.message)?;
        let timing = Timing {
            repeat: 5,
            min_time: Duration::from_millis(2),
            cooldown: Duration::ZERO,
            allowance: Duration::MAX,
        };
        let mut runner = executor.runner(harness.clone(), problem.setup());
        let outcomes = runner.run(&built[..count], Purpose::Final, &timing).unwrap();
        let plain = outcomes[0].seconds().unwrap();
        let line = |(at, (config, outcome)): (usize, (&Config, &Outcome))| match outcome {
            Outcome::Measured(it) => {
                let label = if at == 1 {
                    format!("unmeasured, {:?}: ", kernel.named_sizes(&problem.sizes).values())
                } else {
                    String::new()
                };
                Ok(format!(
                    "{:5.2}× {:9.2} µs  {label}{}",
                    plain / it.seconds,
                    it.seconds * 1e6,
                    kernel.describe(config)
                ))
            }
            Outcome::Failed(failure) => Err(format!("{}: {config:?}", failure.message)),
        };
        lines.extend(configs.iter().zip(&outcomes).enumerate().skip(1).map(line));
    }
    Ok(lines)
}

#[test]
#[ignore = "it takes ten minutes; run scripts/fuzz"]
fn every_form_of_every_kernel_agrees_with_its_body() {
    let folder = tempfile::tempdir().unwrap();
    let (toolchain, work_dir) =
        (Toolchain { rustc: "rustc".into(), flags: Vec::new() }, WorkDir::new(folder.path().join("trials")));
    let compiler = Compiler::new(&toolchain, &work_dir, env!("CARGO_TARGET_TMPDIR").as_ref()).unwrap();
    let mut faults = 0;
    for lifted in analysed() {
        for kernel in &lifted.instances.all {
            eprintln!("{}", lifted.name);
            for line in measure(&lifted, kernel, &compiler, &work_dir).unwrap_or_else(|fault| vec![Err(fault)]) {
                eprintln!("    {}", line.inspect_err(|_| faults += 1).unwrap_or_else(|fault| format!("FAULT {fault}")));
            }
        }
    }
    assert_eq!(faults, 0);
}
