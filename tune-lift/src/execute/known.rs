//! The functions whose meaning is known. A call of any other leaves its block to the body as written.

use crate::llvm::Module;

/// Intrinsics and functions of the C library, each with the method of `f32` and `f64` that calls it.
#[rustfmt::skip]
const FLOAT_FUNCTIONS: [(&str, &str); 27] = [
    ("exp", "exp"), ("exp2", "exp2"), ("expm1", "exp_m1"), ("log", "ln"), ("log1p", "ln_1p"), ("log2", "log2"),
    ("log10", "log10"), ("cbrt", "cbrt"), ("sin", "sin"), ("cos", "cos"), ("tan", "tan"), ("asin", "asin"),
    ("acos", "acos"), ("atan", "atan"), ("sinh", "sinh"), ("cosh", "cosh"), ("tanh", "tanh"), ("floor", "floor"),
    ("ceil", "ceil"), ("round", "round"), ("trunc", "trunc"), ("roundeven", "round_ties_even"),
    ("rint", "round_ties_even"), ("pow", "powf"), ("atan2", "atan2"), ("hypot", "hypot"), ("copysign", "copysign"),
];
/// The other intrinsics that only compute a value, lane by lane.
#[rustfmt::skip]
const INTRINSICS: [&str; 41] = [
    "sqrt", "fabs", "fma", "powi", "minnum", "maxnum", "minimumnum", "maximumnum", "is.fpclass", "fptosi.sat", "fptoui.sat",
    "smin", "smax", "umin", "umax", "abs", "scmp", "ucmp", "uadd.sat", "sadd.sat", "usub.sat", "ssub.sat",
    "ctpop", "ctlz", "cttz", "bswap", "bitreverse", "fshl", "fshr", "expect",
    "uadd.with.overflow", "sadd.with.overflow", "usub.with.overflow", "ssub.with.overflow", "umul.with.overflow",
    "smul.with.overflow", "x86.sse.min.ps", "x86.sse.max.ps", "x86.sse2.min.pd", "x86.sse2.max.pd", "is.constant",
];
/// The functions of the `libm` crate that generated code approximates, each with the name of its `Op::Call`.
#[rustfmt::skip]
const LIBM_APPROXIMATED: [(&str, &str); 10] = [
    ("erf", "erf"), ("exp", "exp"), ("exp2", "exp2"), ("log", "ln"), ("log2", "log2"), ("pow", "powf"),
    ("atan2", "atan2"), ("sin", "sin"), ("cos", "cos"), ("tanh", "tanh"),
];
/// Those that have one right result, each with its module.
const LIBM_EXACT: [(&str, &str, KnownFunction); 11] = [
    ("sqrt", "sqrt", KnownFunction::Intrinsic("sqrt")),
    ("fabs", "fabs", KnownFunction::Intrinsic("fabs")),
    ("fma", "fma", KnownFunction::Intrinsic("fma")),
    ("fmin_fmax", "fmin", KnownFunction::Intrinsic("minnum")),
    ("fmin_fmax", "fmax", KnownFunction::Intrinsic("maxnum")),
    ("floor", "floor", KnownFunction::Method("floor")),
    ("ceil", "ceil", KnownFunction::Method("ceil")),
    ("trunc", "trunc", KnownFunction::Method("trunc")),
    ("round", "round", KnownFunction::Method("round")),
    ("rint", "rint", KnownFunction::Method("round_ties_even")),
    ("copysign", "copysign", KnownFunction::Method("copysign")),
];
pub const LIBM: &str = "libm::math::";
const HINTS: [&str; 3] = ["llvm.assume", "llvm.experimental.noalias.scope.decl", "llvm.prefetch"];

#[derive(Clone, Copy)]
pub enum KnownFunction {
    Hint,
    /// The first statement of a kernel that is being lifted, or the last of a region.
    Marker,
    /// The start or the end of an `alloca`'s lifetime.
    Life {
        starts: bool,
    },
    Allocate {
        is_zeroed: bool,
    },
    Free,
    Copy {
        may_overlap: bool,
    },
    Fill,
    /// `bcmp`.
    Differ,
    /// From an `f16` to an `f32`, or back.
    Half {
        widens: bool,
    },
    Method(&'static str),
    /// Like that method but for the last bits, since it is the `libm` crate's.
    Libm(&'static str),
    Intrinsic(&'static str),
}

/// Whether `function` is `name`, perhaps with types after it.
fn is_intrinsic(function: &str, name: &str) -> bool {
    let is_type = |word: &str| {
        word.starts_with(['i', 'f', 'p', 'v']) && word[1..].starts_with(|letter: char| letter.is_ascii_digit())
    };
    function.strip_prefix(name).is_some_and(|rest| {
        rest.is_empty() || rest.strip_prefix('.').is_some_and(|types| types.split('.').all(is_type))
    })
}

pub fn known_function(module: &Module<'_>, function: &str) -> Option<KnownFunction> {
    if let Some(name) = function.strip_prefix("llvm.") {
        let method = FLOAT_FUNCTIONS
            .iter()
            .find(|known| is_intrinsic(name, known.0))
            .map(|known| KnownFunction::Method(known.1));
        let others = [
            ("lifetime.start", KnownFunction::Life { starts: true }),
            ("lifetime.end", KnownFunction::Life { starts: false }),
            ("memcpy", KnownFunction::Copy { may_overlap: false }),
            ("memmove", KnownFunction::Copy { may_overlap: true }),
            ("memset", KnownFunction::Fill),
        ];
        let mut all = others.into_iter().chain(INTRINSICS.map(|name| (name, KnownFunction::Intrinsic(name))));
        let hint = HINTS.iter().any(|hint| is_intrinsic(function, hint)).then_some(KnownFunction::Hint);
        return hint.or(method).or_else(|| all.find(|known| is_intrinsic(name, known.0)).map(|known| known.1));
    }
    // A crate with an allocator of its own defines these, and any allocator will do.
    match &*demangled(function) {
        "__rustc::__rust_alloc" => Some(KnownFunction::Allocate { is_zeroed: false }),
        "__rustc::__rust_alloc_zeroed" => Some(KnownFunction::Allocate { is_zeroed: true }),
        "__rustc::__rust_dealloc" => Some(KnownFunction::Free),
        name if name.starts_with("__rustc::__rust_no_alloc_shim_is_unstable") => Some(KnownFunction::Hint),
        "half::binary16::arch::x86::f16_to_f32_x86_f16c" => Some(KnownFunction::Half { widens: true }),
        "half::binary16::arch::x86::f32_to_f16_x86_f16c" => Some(KnownFunction::Half { widens: false }),
        name if name.starts_with(LIBM) && !module.is_own(function) => libm_function(name),
        _ if module.defines(function) => None,
        "bcmp" => Some(KnownFunction::Differ),
        name if name.starts_with(tune_syntax::loops::Probe::MARKER) => Some(KnownFunction::Marker),
        name => {
            let known = FLOAT_FUNCTIONS.iter().find(|known| name == known.0 || name.strip_suffix('f') == Some(known.0));
            known.map(|known| KnownFunction::Method(known.1))
        }
    }
}

/// Whether `path` is a function of `libm` that is known only as long as it stays a call.
pub fn is_lost_by_inlining(path: &str) -> bool {
    matches!(libm_function(path), Some(KnownFunction::Libm(_)))
}

/// Only the private path that `libm` has for a function is known.
fn libm_function(path: &str) -> Option<KnownFunction> {
    let (module, name) = path.strip_prefix(LIBM)?.split_once("::")?;
    let is = |word: &str, known: &str| word == known || word.strip_suffix('f') == Some(known);
    let approximated = LIBM_APPROXIMATED.map(|(name, method)| (name, name, KnownFunction::Libm(method)));
    let mut all = approximated.into_iter().chain(LIBM_EXACT);
    all.find(|known| is(module, known.0) && is(name, known.1)).map(|known| known.2)
}

/// The path of a function or a static.
pub fn demangled(symbol: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol))
}
