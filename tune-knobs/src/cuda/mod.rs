//! Functions that launch CUDA: a knob kernel with `cuda = "file"`, or the twin that `gpu = name` gives a loop kernel.
//!
//! Cases, constraints and checks see such a function as one on the host's slices, so they are a [`KnobKernel`]'s.

mod dispatch;
mod harness;
mod signature;
mod source;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{FnArg, Signature, Type, parse_quote};
use tune_space::{Config, Isa};
use tune_syntax::{Attribute, Kernel, mentions};

pub use self::dispatch::GpuBranch;
use crate::kernel::{KnobKernel, Variant};
use tune_syntax::knobs::constraint::{Number, Point, Scope, only};
use tune_syntax::knobs::signature::Passing;

pub struct CudaKernel {
    pub syntax: Kernel,
    /// The kernel without its stream and its result, on the host's slices.
    pub host: KnobKernel,
    stream: Ident,
}

impl CudaKernel {
    /// For `cuda = "file"`.
    pub fn new(syntax: Kernel) -> syn::Result<Self> {
        let (stream, sig) = signature::on_host(&syntax.function.sig)?;
        let mut host = syntax.clone();
        host.function.sig = sig;
        Ok(Self { syntax, host: KnobKernel::new(host, String::new())?, stream })
    }

    /// For the [`Kernel::gpu_twin`] of a loop kernel, whose variants are not this crate's business.
    pub fn twin(syntax: Kernel) -> syn::Result<Self> {
        signature::check_twin(&syntax.function.sig)?;
        Self::unchecked_twin(syntax)
    }

    /// Like [`Self::twin`], but also for a function that is generic or gives a value.
    pub fn unchecked_twin(syntax: Kernel) -> syn::Result<Self> {
        let attribute = Attribute { knobs: Some(Vec::new()), ..Attribute::default() };
        let host = KnobKernel::new(Kernel { attribute, ..syntax.clone() }, String::new())?;
        if let Some(aliased) =
            host.signature.parameters.iter().find(|it| it.passing != Passing::Value && !it.is_slice())
        {
            let message = "`gpu` must see the type of this argument's elements; write it as a slice, such as `&[f32]`";
            return Err(syn::Error::new_spanned(&aliased.declared, message));
        }
        let is_taken = host.signature.parameters.iter().any(|parameter| parameter.name == "stream");
        let stream = Ident::new(if is_taken { "cuda_stream" } else { "stream" }, proc_macro2::Span::call_site());
        Ok(Self { syntax, host, stream })
    }

    fn is_twin(&self) -> bool {
        self.syntax.attribute.is_twin
    }

    /// The name of the function that the program calls.
    pub fn name(&self) -> String {
        self.syntax.attribute.gpu.as_ref().unwrap_or(&self.syntax.function.sig.ident).unraw().to_string()
    }

    /// A twin's signature. `runtime` is the path of the runtime.
    pub fn device_signature(&self, runtime: &syn::Path) -> Signature {
        let (mut sig, stream) = (self.syntax.function.sig.clone(), &self.stream);
        let inputs = self.host.signature.parameters.iter().map(|parameter| -> FnArg {
            let (name, mutability) = (&parameter.name, (parameter.passing == Passing::Mutable).then(|| quote!(mut)));
            match &parameter.declared {
                Type::Reference(to) if parameter.is_slice() => {
                    let Type::Slice(syn::TypeSlice { elem, .. }) = &*to.elem else { unreachable!("it is a slice") };
                    parse_quote!(#name: &#mutability #runtime::cuda::CudaSlice<#elem>)
                }
                declared => parse_quote!(#name: #declared),
            }
        });
        let stream = parse_quote!(#stream: &#runtime::cuda::Arc<#runtime::cuda::CudaStream>);
        sig.inputs = [stream].into_iter().chain(inputs).collect();
        sig.output = parse_quote!(-> #runtime::cuda::Result<()>);
        sig.ident = self.syntax.attribute.gpu.clone().unwrap_or(sig.ident);
        sig
    }

    fn config(&self, point: &Point) -> Config {
        if self.is_twin() {
            Config::new()
        } else {
            self.host.config(&Variant { isa: Isa::Portable, point: point.clone() })
        }
    }

    /// The empty configuration is the first default.
    fn point(&self, config: &Config) -> Point {
        self.host.variant(config).map_or_else(|_| self.host.defaults[0].clone(), |variant| variant.point)
    }

    /// What runs where no winner does: the first of these that suits the call.
    pub fn defaults(&self) -> Vec<Config> {
        self.host.defaults.iter().map(|point| self.config(point)).collect()
    }

    /// Whether a legal configuration meets the constraints on a case with these `measures`.
    pub fn suits(&self, config: &Config, measures: &[Number]) -> bool {
        self.host.constraints.may_hold(Scope { region: &only(&self.point(config)), measures: Some(measures) })
    }

    /// The position of each knob's value, as the harness reads them.
    pub fn positions(&self, config: &Config) -> String {
        self.point(config).iter().map(|position| format!("{position} ")).collect()
    }

    /// The knobs that the launch reads, with their positions. Others may have values that only C++ knows.
    fn launch_knobs(&self) -> impl Iterator<Item = (usize, &tune_syntax::Knob)> {
        let launch = &self.syntax.attribute.launch;
        self.host.knobs().iter().enumerate().filter(move |(_, knob)| mentions(launch, &|word| knob.name == word))
    }

    /// An expression for the `Shape` at this `path`, where the knobs and the arguments have their names.
    fn shape(&self, path: &impl ToTokens) -> TokenStream {
        let launch = &self.syntax.attribute.launch;
        let extent = |given: &[syn::Expr], axis: usize, missing: i64| match given.get(axis) {
            Some(value) => quote!(#path::extent(#value)),
            None => quote!(#missing),
        };
        let [grid, block] = [&launch.grid, &launch.block].map(|given| [0, 1, 2].map(|axis| extent(given, axis, 1)));
        let shared_bytes = extent(&launch.shared_bytes, 0, 0);
        quote!(#path { grid: [#(#grid),*], block: [#(#block),*], shared_bytes: #shared_bytes })
    }
}
