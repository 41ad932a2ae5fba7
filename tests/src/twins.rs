//! Lifts the GPU twins of the kernels of one file, without Cargo.

use proc_macro2::TokenStream;
use tune_knobs::CudaKernel;
use tune_lift::Lifter;
use tune_loops::cuda::GpuKernel;
use tune_syntax::Home;
use tune_syntax::loops::Probes;

use crate::lifting::{llvm_ir, spliced};

pub struct Twin {
    pub gpu: GpuKernel,
    pub harness_source: String,
}

/// Each kernel's name, and its twin or why it can have none.
pub fn twins(file: &str) -> Vec<(String, Result<Twin, String>)> {
    let (text, all) = llvm_ir(file).unwrap_or_else(|errors| panic!("{file}\n{errors}"));
    let (lifter, plain) = (Lifter::new(&text), spliced(file, &|_, _| TokenStream::new()).0);
    let twin = |probes: &Probes| {
        if !matches!(probes.all[0].0.home, Home::Module) {
            return Err("it is no free function".to_owned());
        }
        CudaKernel::twin(probes.syntax.clone()).map_err(|error| error.to_string())?;
        let gpu = lifter.lift_twin(probes, &Some).map_err(|obstacle| obstacle.to_string())?;
        Ok(Twin { harness_source: plain.clone() + &gpu.kernel.harness(), gpu })
    };
    all.iter().map(|probes| (probes.syntax.function.sig.ident.to_string(), twin(probes))).collect()
}

/// That of the one kernel of `file`.
pub fn twin(file: &str) -> Result<Twin, String> {
    twins(file).remove(0).1
}
