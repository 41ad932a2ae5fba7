//! The arguments of `#[autotune(…)]`.

use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, ExprPath, Ident, LitStr, Token, parenthesized, token};

use crate::case::{Case, positive_number};
use crate::{Knob, suggestion};

/// The most cases of one kernel. Each adds code to the program.
const MOST_CASES: usize = 64;

const MOST_KNOBS: usize = 64;

#[rustfmt::skip]
const OPTIONS: [&str; 13] = [
    "case", "knobs", "require", "check", "c",
    "parallel", "exact", "relaxed", "no_alloc", "tolerance", "cold", "original", "schedule",
];
const NOT_YET: [&str; 5] = ["gpu", "cuda", "block", "grid", "shared_bytes"];
const CONTRADICTIONS: [[&str; 2]; 5] = [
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
    /// The word itself, for errors.
    pub parallel: Option<Ident>,
    pub exact: bool,
    pub relaxed: bool,
    pub no_alloc: bool,
    pub cold: bool,
    pub tolerance: Option<f64>,
    pub original: Option<Ident>,
    pub schedule: Option<Ident>,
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
        if attribute.c.is_some() {
            attribute.knobs.get_or_insert_default();
        }
        let needs_knobs = given.iter().find(|option| *option == "require" || *option == "check");
        if let Some(option) = needs_knobs.filter(|_| attribute.knobs.is_none()) {
            return Err(Error::new(
                option.span(),
                format!("`{option}` is for knob kernels; add `knobs(…)` or remove it"),
            ));
        }
        for [one, other] in CONTRADICTIONS {
            let mut both = given.iter().filter(|option| *option == one || *option == other);
            if let Some(second) = both.nth(1) {
                return Err(Error::new(
                    second.span(),
                    format!("`{one}` and `{other}` contradict each other; remove one"),
                ));
            }
        }
        Ok(attribute)
    }
}

impl Attribute {
    fn parse_option(&mut self, option: &Ident, input: ParseStream<'_>) -> syn::Result<()> {
        let refuse = |message: String| Err(Error::new(option.span(), message));
        let equals = |example: &str| {
            let missing = |_| Error::new(option.span(), format!("`{option}` needs a value: `{option} = {example}`"));
            input.parse::<Token![=]>().map_err(missing)
        };
        match option.to_string().as_str() {
            "case" if self.cases.len() == MOST_CASES => {
                return refuse(format!(
                    "a kernel has at most {MOST_CASES} cases; a call uses the nearest, so drop some"
                ));
            }
            "case" => self.cases.push(Case::parse(option, input)?),
            "knobs" | "require" if !input.peek(token::Paren) => {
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
            "c" => {
                equals("\"src/kernel.c\"")?;
                let unquoted = |error: Error| Error::new(error.span(), "expected a file's path in quotes");
                self.c = Some(input.parse().map_err(unquoted)?);
            }
            "parallel" => self.parallel = Some(option.clone()),
            "exact" => self.exact = true,
            "relaxed" => self.relaxed = true,
            "no_alloc" => self.no_alloc = true,
            "cold" => self.cold = true,
            "tolerance" => {
                equals("1e-4")?;
                self.tolerance = Some(positive_number(input, "the tolerance")?);
            }
            "original" | "schedule" => {
                equals("name_of_a_new_function")?;
                let unnamed = |error: Error| Error::new(error.span(), "expected a function's name, without quotes");
                let slot = if option == "original" { &mut self.original } else { &mut self.schedule };
                *slot = Some(input.parse().map_err(unnamed)?);
            }
            name if NOT_YET.contains(&name) => {
                return refuse(format!(
                    "`{name}` is not available in this release, which tunes for the CPU; remove it"
                ));
            }
            name => return refuse(format!("unknown option `{name}`; {}", suggestion(name, &OPTIONS))),
        }
        Ok(())
    }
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
        if knobs.len() == MOST_KNOBS {
            return Err(Error::new(
                name.span(),
                format!("a kernel has at most {MOST_KNOBS} knobs; fix some as constants"),
            ));
        }
        knobs.push(knob);
    }
    Ok(knobs)
}
