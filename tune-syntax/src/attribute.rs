//! The arguments of `#[autotune(…)]`.

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, ExprPath, Ident, LitStr, Token, parenthesized, token};

use crate::case::{Case, positive_number};
use crate::{Knob, Launch, Prepare, suggestion};

/// The most cases of one kernel. Each adds code to the program.
const MAX_CASES: usize = 64;

const MAX_KNOBS: usize = 64;

#[rustfmt::skip]
const OPTIONS: [&str; 19] = [
    "case", "knobs", "require", "check", "c", "cuda", "block", "grid", "shared_bytes", "gpu",
    "parallel", "exact", "relaxed", "no_alloc", "tolerance", "cold", "original", "schedule", "prepare",
];
const CONTRADICTIONS: [[&str; 2]; 9] = [
    ["cuda", "prepare"],
    ["c", "cuda"],
    ["cuda", "parallel"],
    ["cuda", "no_alloc"],
    ["exact", "relaxed"],
    ["exact", "tolerance"],
    ["parallel", "no_alloc"],
    ["check", "tolerance"],
    ["check", "exact"],
];

#[derive(Clone, Default)]
pub struct Attribute {
    pub cases: Vec<Case>,
    /// `None` in a loop kernel.
    pub knobs: Option<Vec<Knob>>,
    pub requires: Vec<Expr>,
    pub check: Option<ExprPath>,
    /// The file of a C kernel.
    pub c: Option<LitStr>,
    /// The file of a CUDA kernel.
    pub cuda: Option<LitStr>,
    pub launch: Launch,
    /// The name of a loop kernel's twin for the GPU.
    pub gpu: Option<Ident>,
    /// Whether this stands for that twin.
    pub is_twin: bool,
    /// The word itself, for errors.
    pub parallel: Option<Ident>,
    pub exact: bool,
    pub relaxed: bool,
    pub no_alloc: bool,
    pub cold: bool,
    pub tolerance: Option<f64>,
    pub original: Option<Ident>,
    pub schedule: Option<Ident>,
    pub prepare: Option<Prepare>,
}

impl Parse for Attribute {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (mut attribute, mut given) = (Self::default(), Vec::<Ident>::new());
        while !input.is_empty() {
            let unreadable = |error: Error| Error::new(error.span(), "expected an option, such as `case(n = 1024)`");
            let option = Ident::parse_any(input).map_err(unreadable)?;
            if option != "case" && option != "require" && given.contains(&option) {
                return Err(Error::new(option.span(), format!("`{option}` is given twice; remove one")));
            }
            attribute.parse_option(&option, input)?;
            if !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
                let hint = if input.peek(Ident) { "" } else { "; it takes nothing more" };
                return Err(input.error(format!("expected `,` after `{option}`{hint}")));
            }
            given.push(option);
        }
        if attribute.foreign_file().is_some() {
            attribute.knobs.get_or_insert_default();
        }
        attribute.check_combination(&given)?;
        attribute.check_gpu_options(&given)?;
        Ok(attribute)
    }
}

impl Attribute {
    /// The file that holds the body, in C or CUDA.
    pub fn foreign_file(&self) -> Option<&LitStr> {
        self.c.as_ref().or(self.cuda.as_ref())
    }

    pub fn is_for_gpu(&self) -> bool {
        self.cuda.is_some() || self.is_twin
    }

    /// Whether it has no body to run as written, so that every build needs the build script.
    pub fn needs_script(&self) -> bool {
        self.c.is_some() || self.is_for_gpu()
    }

    /// The error for a kernel that needs the `cuda` feature of the dependency `package`, which lacks it.
    pub fn lacking_cuda(&self, package: &str) -> Option<Error> {
        let file = self.cuda.as_ref().map(|file| (file.span(), "cuda"));
        let (span, option) = file.or(self.gpu.as_ref().map(|name| (name.span(), "gpu")))?;
        let remedy = format!("add `features = [\"cuda\"]` to the `{package}` dependency");
        Some(Error::new(span, format!("`{option} = …` needs the `cuda` feature; {remedy}")))
    }

    fn check_combination(&self, given: &[Ident]) -> syn::Result<()> {
        let needs_knobs = given.iter().find(|option| *option == "require" || *option == "check");
        if let Some(option) = needs_knobs.filter(|_| self.knobs.is_none()) {
            let message = format!("`{option}` is for knob kernels; add `knobs(…)` or remove it");
            return Err(Error::new(option.span(), message));
        }
        for [one, other] in CONTRADICTIONS {
            if let Some(second) = given.iter().filter(|option| *option == one || *option == other).nth(1) {
                let message = format!("`{one}` and `{other}` contradict each other; remove one");
                return Err(Error::new(second.span(), message));
            }
        }
        Ok(())
    }

    fn check_gpu_options(&self, given: &[Ident]) -> syn::Result<()> {
        let find = |name: &str| given.iter().find(|option| *option == name);
        let (place, message) = match (find("cuda"), Launch::OPTIONS.into_iter().find_map(find), find("gpu")) {
            (_, _, Some(gpu)) if self.knobs.is_some() => {
                (gpu, "`gpu` is for loop kernels; write the CUDA yourself, and name it with `cuda = \"file\"`".into())
            }
            (None, Some(option), _) => {
                (option, format!("`{option}` is for CUDA kernels; add `cuda = \"file\"` or remove it"))
            }
            (Some(cuda), ..) if self.launch.block.is_empty() || self.launch.grid.is_empty() => {
                (cuda, "a CUDA kernel needs both `block(…)` and `grid(…)`, such as `grid(n.div_ceil(256))`".into())
            }
            _ => return Ok(()),
        };
        Err(Error::new(place.span(), message))
    }

    fn parse_option(&mut self, option: &Ident, input: ParseStream<'_>) -> syn::Result<()> {
        let refuse = |message: String| Err(Error::new(option.span(), message));
        let equals = |example: &str| {
            let missing = |_| Error::new(option.span(), format!("`{option}` needs a value: `{option} = {example}`"));
            input.parse::<Token![=]>().map_err(missing)
        };
        match option.to_string().as_str() {
            "case" if self.cases.len() == MAX_CASES => {
                return refuse(format!(
                    "a kernel has at most {MAX_CASES} cases; a call uses the nearest, so drop some"
                ));
            }
            "case" => self.cases.push(Case::parse(option, input)?),
            "knobs" | "require" | "block" | "grid" | "shared_bytes" if !input.peek(token::Paren) => {
                return refuse(format!("`{option}` takes arguments in parentheses: `{option}(…)`"));
            }
            "knobs" => self.knobs = Some(knobs(input)?),
            "require" => {
                let list;
                parenthesized!(list in input);
                self.requires.extend(list.parse_terminated(Expr::parse, Token![,])?);
            }
            "check" => {
                equals("name_of_a_function")?;
                let unnamed = |error: Error| Error::new(error.span(), "expected a function's path, without quotes");
                self.check = Some(input.parse().map_err(unnamed)?);
            }
            "block" | "grid" | "shared_bytes" => self.launch.parse_option(option, input)?,
            "c" | "cuda" => {
                equals(if option == "c" { "\"src/kernel.c\"" } else { "\"src/kernel.cu\"" })?;
                let unquoted = |error: Error| Error::new(error.span(), "expected a file's path in quotes");
                let slot = if option == "c" { &mut self.c } else { &mut self.cuda };
                *slot = Some(input.parse().map_err(unquoted)?);
            }
            "prepare" => self.prepare = Some(Prepare::parse(option, input)?),
            "parallel" => self.parallel = Some(option.clone()),
            "exact" => self.exact = true,
            "relaxed" => self.relaxed = true,
            "no_alloc" => self.no_alloc = true,
            "cold" => self.cold = true,
            "tolerance" => {
                equals("1e-4")?;
                self.tolerance = Some(positive_number(input, "the tolerance")?);
            }
            name @ ("original" | "schedule" | "gpu") => {
                equals("name_of_a_new_function")?;
                let unnamed = |error: Error| Error::new(error.span(), "expected a function's name, without quotes");
                let slot = match name {
                    "original" => &mut self.original,
                    "schedule" => &mut self.schedule,
                    _ => &mut self.gpu,
                };
                *slot = Some(input.parse().map_err(unnamed)?);
            }
            name => return refuse(format!("unknown option `{name}`; {}", suggestion(name, &OPTIONS))),
        }
        Ok(())
    }
}

/// Finds `option = name` among arguments that may not parse.
pub fn name_after(option: &str, arguments: TokenStream) -> Option<Ident> {
    let tokens: Vec<_> = arguments.into_iter().collect();
    tokens.windows(3).find_map(|window| match window {
        [TokenTree::Ident(word), TokenTree::Punct(_), TokenTree::Ident(name)] if word == option => Some(name.clone()),
        _ => None,
    })
}

fn knobs(input: ParseStream<'_>) -> syn::Result<Vec<Knob>> {
    let mut knobs = Vec::<Knob>::new();
    let list;
    parenthesized!(list in input);
    for knob in list.parse_terminated(Knob::parse, Token![,])? {
        let name = &knob.name;
        if knobs.iter().any(|earlier| earlier.name == *name) {
            return Err(Error::new(name.span(), format!("`{name}` is declared twice; remove one")));
        }
        if knobs.len() == MAX_KNOBS {
            return Err(Error::new(
                name.span(),
                format!("a kernel has at most {MAX_KNOBS} knobs; fix some as constants"),
            ));
        }
        knobs.push(knob);
    }
    Ok(knobs)
}
