//! Has rustc confirm the types that `lower` inferred.

use quote::{ToTokens, format_ident, quote};
use syn::ItemFn;
use syn::visit_mut::VisitMut;
use tune_syntax::RUNTIME;

use super::lower::Inferred;

/// The macro finds the runtime's path by its text, which printing tokens would space out.
const STAND_IN: &str = "__autotune_runtime";

/// A copy of `function` that never runs.
pub fn item(function: &ItemFn, inferred: &[Inferred]) -> String {
    if inferred.is_empty() {
        return String::new();
    }
    let (mut body, signature) =
        (function.block.clone(), syn::Signature { ident: format_ident!("__witness"), ..function.sig.clone() });
    Witnesses { inferred, lets_seen: 0 }.visit_block_mut(&mut body);
    quote!(#signature #body).into_token_stream().to_string().replace(STAND_IN, RUNTIME) + "\n"
}

struct Witnesses<'a> {
    inferred: &'a [Inferred],
    lets_seen: usize,
}

impl VisitMut for Witnesses<'_> {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        for mut statement in std::mem::take(&mut block.stmts) {
            let number = matches!(statement, syn::Stmt::Local(_)).then_some(self.lets_seen);
            self.lets_seen += usize::from(number.is_some());
            self.visit_stmt_mut(&mut statement);
            block.stmts.push(statement);
            for Inferred { name, kind, .. } in self.inferred.iter().filter(|it| Some(it.statement) == number) {
                let (runtime, kind) = (format_ident!("{STAND_IN}"), format_ident!("{}", kind.name()));
                block.stmts.push(syn::parse_quote!(#runtime::types::confirm::<#kind, _>(&#name);));
            }
        }
    }
}
