//! The CUDA source that includes a user's file with one configuration's knobs.

use syn::ext::IdentExt;
use tune_space::Config;
use tune_syntax::spelling;

use super::CudaKernel;
use crate::foreign::definition;
use tune_syntax::knobs::signature::Parameter;

/// NVRTC has no `stdint.h`, so type knobs are spelled in the language's own words.
#[rustfmt::skip]
const TYPES: [(&str, &str); 9] = [
    ("uint8_t", "unsigned char"), ("uint16_t", "unsigned short"), ("uint32_t", "unsigned int"), ("uint64_t", "unsigned long long"),
    ("int8_t", "signed char"), ("int16_t", "short"), ("int32_t", "int"), ("int64_t", "long long"), ("_Bool", "bool"),
];

/// Describes a function's parameters.
///
/// A launch copies raw bytes, so a parameter of another width would get garbage and no error.
const PRELUDE: &str = "\
template <class T> struct autotune_kind { enum { autotune_bytes = sizeof(T), autotune_class = 'i' }; };
template <class T> struct autotune_kind<T*> { enum { autotune_bytes = 8, autotune_class = 'p' }; };
template <> struct autotune_kind<float> { enum { autotune_bytes = 4, autotune_class = 'f' }; };
template <> struct autotune_kind<double> { enum { autotune_bytes = 8, autotune_class = 'f' }; };
template <int N, class F> struct autotune_at { enum { autotune_bytes = 0, autotune_class = 0 }; };
template <int N, class A, class... R> struct autotune_at<N, void(A, R...)> : autotune_at<N - 1, void(R...)> {};
template <class A, class... R> struct autotune_at<0, void(A, R...)> : autotune_kind<A> {};
";

/// A test of the C++ parameter `at`, and what it asks for in words.
fn expectation(parameter: &Parameter, at: &str) -> (String, String) {
    let (bytes, class) = (format!("{at}::autotune_bytes"), format!("{at}::autotune_class"));
    let declared = spelling(&parameter.declared);
    let width = match declared.as_str() {
        _ if parameter.is_slice() => return (format!("{class} == 'p'"), "a pointer".into()),
        "bool" => 1,
        "usize" | "isize" => 8,
        name if tune_syntax::is_primitive(name) && name != "char" => name[1..].parse::<u32>().unwrap_or(8) / 8,
        _ => return (format!("{bytes} != 0"), format!("a `{}`", declared.replace(['"', '\\'], ""))),
    };
    let (test, kind) = if declared.starts_with('f') { ("==", "a float") } else { ("!=", "an integer") };
    (format!("{bytes} == {width} && {class} {test} 'f'"), format!("{kind} of {width} bytes, as it is `{declared}`"))
}

impl CudaKernel {
    /// The knobs' definitions, and the line that includes the user's file under the name `file`.
    pub fn inclusion(&self, config: &Config, file: &str) -> String {
        let define = |(knob, position): (&tune_syntax::Knob, usize)| {
            let value = definition(knob, position);
            match TYPES.iter().find(|(c, _)| *c == value).filter(|_| knob.constant.is_none()) {
                // A cast such as `Count(0)` needs one word.
                Some((_, own)) => format!("typedef {own} autotune_{0};\n#define {0} autotune_{0}\n", knob.name),
                None => format!("#define {} {value}\n", knob.name),
            }
        };
        format!(
            "{}#include \"{file}\"\n",
            String::from_iter(self.host.knobs().iter().zip(self.point(config)).map(define))
        )
    }

    /// The [`Self::inclusion`], between what it needs and a check that the function takes what Rust passes.
    pub fn source(&self, config: &Config, file: &str) -> String {
        let (function, parameters) = (self.name(), &self.host.signature.parameters);
        let at = |position: usize| format!("autotune_at<{position}, decltype({function})>");
        let check = |(position, parameter): (usize, &Parameter)| {
            let ((test, words), name) = (expectation(parameter, &at(position)), parameter.name.unraw());
            format!(
                "static_assert({test}, \"parameter {} of `{function}` is `{name}`: make it {words}\");\n",
                position + 1
            )
        };
        let (checks, count) = (String::from_iter(parameters.iter().enumerate().map(check)), parameters.len());
        let excess = format!("`{function}` has more than the {count} parameters that Rust passes after the stream");
        let last = format!("static_assert({}::autotune_bytes == 0, \"{excess}\");\n", at(count));
        [PRELUDE, &self.inclusion(config, file), &checks, &last].concat()
    }
}
