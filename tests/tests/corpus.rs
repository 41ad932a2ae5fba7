//! Kernels as people write them: PolyBench's algorithms, and image, audio and inference code.

use std::time::Duration;

use autotune_tests::lifting::{Lifted, corpus};
use tune_core::{Builder, Config, Outcome, Purpose, Timing};
use tune_driver::{
    BatchBuilder, Compiler, Executor, LocalExecutor, MachineName, Problem, Settings, Toolchain, WorkDir,
};
use tune_loops::{LoopKernel, Machine};

/// `CORPUS=a,b` picks kernels by name.
fn analysed() -> impl Iterator<Item = Lifted> {
    let chosen = std::env::var("CORPUS").ok();
    corpus().filter(move |lifted| chosen.as_ref().is_none_or(|chosen| chosen.split(',').any(|it| it == lifted.name)))
}

#[test]
fn the_kernels_without_a_schedule_say_why() {
    let reason = |lifted: Lifted| {
        let lack = |kernel: &LoopKernel| {
            let sizes = kernel.guessed_sizes(Some(0));
            kernel.lack_of_schedules(&sizes, tune_loops::Isa::Avx2).filter(|_| kernel.accepts(&sizes))
        };
        Some(format!(
            "{}: {}",
            lifted.name,
            lifted.obstacle().or_else(|| lack(lifted.kernel()))?.rsplit("; at").next()?.split_once(", ")?.1
        ))
    };
    let as_written: Vec<_> = analysed().filter_map(reason).collect();
    let expected = [
        "seidel_2d: each `j` depends on earlier ones through `a`",
        "equalise: each `level` depends on earlier ones through `seen`",
        "integral_image: each `x` depends on earlier ones through `row`",
        "echo: each `t` depends on earlier ones through `samples`",
        "limit: each `sample` depends on earlier ones through `envelope`",
    ];
    assert_eq!(as_written, expected);
}

/// The speed-up of each form under the model's schedule, or how it failed.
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
    let fits = |sizes: &tune_loops::Sizes| {
        let problem = Problem { kernel, case, sizes: sizes.clone(), awkward: Vec::new(), seed: 0 };
        kernel.accepts(sizes)
            && executor.ask(&harness, problem.request("fits")).unwrap().is_ok_and(|reply| reply.trim() == "1")
    };
    let mut tries =
        [kernel.sizes(&given)].into_iter().chain((4..24).map_while(|bits| kernel.sizes_for_data(&given, 1 << bits)));
    let Some(sizes) = tries.find(fits) else { return Ok(vec![Ok("the entry check refuses the case".into())]) };
    let problem = Problem { kernel, case, awkward: kernel.awkward_sizes(&sizes, 12, 0), sizes: sizes.clone(), seed: 0 };
    executor.open(&harness, &problem.setup(), Duration::MAX).unwrap().map_err(|failure| failure.message)?;
    let mut runner = executor.runner(harness, problem.setup());

    let space = kernel.space(&sizes, Machine::typical(MachineName::of_host().isa));
    let configs = Vec::from_iter([Config::new()].into_iter().chain(space.each_form().into_iter().map(|form| form.0)));
    let source = |configs: &[Config], purpose| kernel.variants_source(configs, Some(&sizes), purpose);
    let built = BatchBuilder { compiler, source: &source, jobs: 2, timeout: Duration::from_secs(40) }
        .build(&configs, Purpose::Final)
        .unwrap();
    let built = built.into_iter().collect::<Result<Vec<_>, _>>().map_err(|failure| failure.message)?;
    let timing =
        Timing { repeat: 3, min_time: Duration::from_millis(2), cooldown: Duration::ZERO, allowance: Duration::MAX };
    let outcomes = runner.run(&built, Purpose::Final, &timing).unwrap();
    let plain = outcomes[0].seconds().unwrap();
    let line = |(config, outcome): (&Config, &Outcome)| match outcome {
        Outcome::Measured(it) => {
            Ok(format!("{:5.1}× {:8.3} ms  {}", plain / it.seconds, it.seconds * 1e3, kernel.describe(config)))
        }
        Outcome::Failed(failure) => Err(format!("{}: {config:?}", failure.message)),
    };
    Ok(configs.iter().zip(&outcomes).skip(1).map(line).collect())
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
