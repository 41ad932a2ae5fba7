//! Between a signature with a stream and device slices, and one with the host's slices.

use proc_macro2::Ident;
use syn::{Error, FnArg, GenericArgument, Pat, PathArguments, ReturnType, Safety, Signature, Type, parse_quote};
use tune_syntax::mentions;

use tune_syntax::knobs::generics::generic_names;

const DEVICE_SLICES: [&str; 3] = ["CudaSlice", "CudaView", "CudaViewMut"];

/// The `T` of a `CudaSlice<T>` or a view.
fn element(slice: &Type) -> Option<&Type> {
    let Type::Path(path) = slice else { return None };
    let last = path.path.segments.last().filter(|last| DEVICE_SLICES.iter().any(|name| last.ident == name))?;
    let PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    list.args.iter().find_map(|it| if let GenericArgument::Type(element) = it { Some(element) } else { None })
}

fn stream(sig: &Signature) -> syn::Result<Ident> {
    if let Some(FnArg::Typed(first)) = sig.inputs.first()
        && let (Pat::Ident(named), Type::Reference(_)) = (&*first.pat, &*first.ty)
        && mentions(&first.ty, &|word| word == "CudaStream")
    {
        return Ok(named.ident.clone());
    }
    Err(Error::new(sig.ident.span(), "a CUDA kernel is launched on a stream; put `stream: &Arc<CudaStream>` first"))
}

/// The stream's name, and the signature for cases.
pub(super) fn on_host(sig: &Signature) -> syn::Result<(Ident, Signature)> {
    if !matches!(sig.safety, Safety::Unsafe(_)) {
        let message = "Rust cannot check what CUDA does with its arguments; write `unsafe fn`";
        return Err(Error::new(sig.fn_token.span, message));
    }
    if let Some((name, _)) = generic_names(&sig.generics).next() {
        return Err(Error::new(name.span(), "a CUDA kernel cannot be generic; declare one function for each type"));
    }
    let (stream, mut host) = (stream(sig)?, sig.clone());
    if !matches!(&sig.output, ReturnType::Type(_, returned) if mentions(returned, &|word| word.ends_with("Result"))) {
        let message = "a launch can fail, and gives no value; return `autotune::cuda::Result<()>`";
        return Err(Error::new(sig.ident.span(), message));
    }
    (host.inputs, host.output) = (sig.inputs.iter().skip(1).cloned().collect(), ReturnType::Default);
    for input in &mut host.inputs {
        let FnArg::Typed(typed) = input else { continue };
        let refusal = match &mut *typed.ty {
            Type::Reference(to) => match element(&to.elem) {
                Some(element) => {
                    *to.elem = parse_quote!([#element]);
                    continue;
                }
                None => "a GPU cannot read the host's memory; pass a `&CudaSlice<T>`, or a `Copy` value",
            },
            Type::Ptr(_) => "what this points to cannot be copied for a case; pass a `&CudaSlice<T>`",
            owned if element(owned).is_some() => "the launch would outlive this slice; take it by reference",
            _ => continue,
        };
        return Err(Error::new_spanned(&typed.ty, refusal));
    }
    Ok((stream, host))
}

/// Reports what a loop kernel with `gpu = name` cannot be.
pub(super) fn check_twin(signature: &syn::Signature) -> syn::Result<()> {
    let mut errors = tune_syntax::Errors::default();
    let mut refuse = |tokens: &dyn quote::ToTokens, reason: &str| {
        errors.push(syn::Error::new_spanned(tokens, format!("`gpu` cannot take this kernel: {reason}")));
    };
    if signature.receiver().is_some() {
        refuse(&signature.ident, "it is in an `impl`; move the loops into a free function");
    }
    if signature.generics.params.iter().any(|parameter| !matches!(parameter, syn::GenericParam::Lifetime(_))) {
        refuse(&signature.generics, "it is generic; write a function for each instance");
    }
    if let syn::ReturnType::Type(_, returned) = &signature.output {
        refuse(returned, "a launch returns before its results exist; write them to a `&mut` slice");
    }
    errors.finish()
}
