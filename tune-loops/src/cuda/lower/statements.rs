//! Blocks, `let`, patterns and `for`.

use std::rc::Rc;

use syn::ext::IdentExt;
use syn::visit::Visit;
use syn::{Block, ExprForLoop, Item, Local, Pat, Stmt, UseTree};

use super::Inferred;
use super::inference::Variable;
use super::value::Value;
use super::{Binding, Lowered, Lowering, Stop, stop};

/// Marks the names of a refused pattern, so that their uses draw no further errors.
impl Visit<'_> for Lowering<'_> {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.name(&pattern.ident, Binding::Tainted);
    }
}

impl Lowering<'_> {
    pub(super) fn block_value(&mut self, block: &Block) -> Lowered<Value> {
        let depth = self.frame.scope.len();
        let value = self.statements(&block.stmts).and_then(|value| self.load(value, block));
        self.end_names(depth);
        value
    }

    /// The value is that of the last statement, which may be a place.
    pub(super) fn statements(&mut self, statements: &[Stmt]) -> Lowered<Value> {
        self.block_items(statements)?;
        let mut last = Ok(Value::UNIT);
        for statement in statements {
            let value = self.attempt(|this| match statement {
                Stmt::Local(local) => this.local(local).inspect_err(|_| this.visit_pat(&local.pat)),
                Stmt::Expr(expr, _) => this.value(expr),
                Stmt::Macro(statement) => this.macro_value(&statement.mac),
                Stmt::Item(_) => Ok(Value::UNIT),
            })?;
            last = match (value, statement) {
                (Some(Value::Never), _) => return Ok(Value::Never),
                (value, Stmt::Expr(_, None) | Stmt::Macro(syn::StmtMacro { semi_token: None, .. })) => {
                    value.ok_or(Stop::Tainted)
                }
                _ => Ok(Value::UNIT),
            };
        }
        last
    }

    /// An item is in scope in its whole block.
    fn block_items(&mut self, statements: &[Stmt]) -> Lowered<()> {
        let mut named = Vec::new();
        for statement in statements {
            let Stmt::Item(item) = statement else { continue };
            match item {
                Item::Const(syn::ItemConst { ident, .. })
                | Item::Static(syn::ItemStatic { ident, .. })
                | Item::Type(syn::ItemType { ident, .. })
                | Item::Struct(syn::ItemStruct { ident, .. }) => named.push((ident, item)),
                Item::Fn(function) => named.push((&function.sig.ident, item)),
                Item::Use(import) => drop(self.attempt(|this| this.import(&import.tree, Vec::new()))?),
                _ => drop(self.attempt::<()>(|_| {
                    stop(item, "a kernel cannot hold this kind of item; move it out of the function")
                })?),
            }
        }
        let seen = self.frame.scope.len() + named.len();
        named.into_iter().for_each(|(name, item)| self.name(name, Binding::Item(Rc::new(item.clone()), seen)));
        Ok(())
    }

    fn import(&mut self, tree: &UseTree, path: Vec<String>) -> Lowered<()> {
        let with = |word: &syn::Ident| [&path[..], &[word.to_string()]].concat();
        let is_standard = path.first().is_some_and(|first| first == "std" || first == "core");
        match tree {
            UseTree::Path(step) => return self.import(&step.tree, with(&step.ident)),
            UseTree::Group(group) => return group.items.iter().try_for_each(|tree| self.import(tree, path.clone())),
            UseTree::Name(it) if is_standard => self.name(&it.ident, Binding::Standard(with(&it.ident))),
            UseTree::Rename(it) if is_standard => self.name(&it.rename, Binding::Standard(with(&it.ident))),
            _ => {
                return stop(tree, "a `use` inside a kernel can only name items of `std`; move it out of the function");
            }
        }
        Ok(())
    }

    fn local(&mut self, local: &Local) -> Lowered<Value> {
        let (pattern, written) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(self.resolve(&typed.ty)?)),
            other => (other, None),
        };
        let depth = self.frame.scope.len();
        let value = match (&local.init, pattern) {
            (Some(init), _) if init.diverge.is_none() => self.rvalue(&init.expr)?,
            (None, Pat::Ident(_)) => {
                let kind = self.learnt.inference.open(None);
                Value::Number(self.constant(0, kind))
            }
            _ => return stop(local, "a variable in a kernel needs a plain first value, as in `let mut sum = 0.0;`"),
        };
        if matches!(value, Value::Never) {
            return Ok(value);
        }
        self.end_temporaries(depth, &value);
        written.iter().for_each(|written| self.conform(&value, written));
        let before = self.frame.scope.len();
        match (pattern, &local.init) {
            (Pat::Ident(named), None) => {
                let place = self.variable(&named.ident.to_string(), value, local)?;
                self.name(&named.ident, Binding::Value(place));
            }
            _ => self.bind(pattern, value)?,
        }
        if let Some(statement) =
            self.lets.iter().position(|&known| std::ptr::eq(known, local)).filter(|_| local.init.is_some())
        {
            self.note_inferred(statement, before);
        }
        Ok(Value::UNIT)
    }

    /// Has rustc confirm the types that were inferred for the names from `first` on.
    fn note_inferred(&mut self, statement: usize, first: usize) {
        for (name, binding) in &self.frame.scope[first..] {
            if let Binding::Value(
                Value::Number(super::value::Number { kind: kind @ Variable::Open(_), .. })
                | Value::Cell(_, kind @ Variable::Open(_)),
            ) = binding
            {
                let name =
                    syn::parse_str(name).unwrap_or_else(|_| syn::Ident::new_raw(name, proc_macro2::Span::call_site()));
                self.inferred.push(Inferred { statement, name, kind: self.learnt.inference.scalar(*kind) });
            }
        }
    }

    /// Gives the names of `pattern` their parts of `value`.
    pub(super) fn bind(&mut self, pattern: &Pat, value: Value) -> Lowered<()> {
        let is_borrowed = matches!(value, Value::Reference(_));
        let mut parts = Vec::new();
        match pattern {
            Pat::Wild(_) => {}
            Pat::Paren(inner) => return self.bind(&inner.pat, value),
            Pat::Type(typed) => {
                let written = self.resolve(&typed.ty)?;
                self.conform(&value, &written);
                return self.bind(&typed.pat, value);
            }
            Pat::Reference(inner) => {
                let Value::Reference(target) = value else {
                    return stop(pattern, "this value is no reference; remove the `&`");
                };
                let copy = self.load(*target, pattern)?;
                return self.bind(&inner.pat, copy);
            }
            Pat::Ident(named) if named.by_ref.is_none() && named.subpat.is_none() => {
                let name = named.ident.unraw().to_string();
                let is_new = |run: &super::value::Run| {
                    !run.is_copied || run.arrays().iter().all(|&it| self.function.may_change(it))
                };
                let bound = match value {
                    Value::Never => return Err(Stop::Tainted),
                    Value::Run(run) if is_new(&run) => {
                        for array in run.arrays() {
                            let known = &mut self.function.arrays[array].name;
                            if known == super::expressions::UNNAMED_VECTOR {
                                known.clone_from(&name);
                            }
                        }
                        Value::Run(run)
                    }
                    Value::Number(_) | Value::Fields(..) | Value::List(_) | Value::Repeat(..) | Value::Run(_)
                        if named.mutability.is_some() =>
                    {
                        self.variable(&name, value, pattern)?
                    }
                    other => self.settle(&name, other),
                };
                self.name(&named.ident, Binding::Value(bound));
            }
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::TupleStruct(syn::PatTupleStruct { elems, .. })
                if !elems.iter().any(|it| matches!(it, Pat::Rest(_))) =>
            {
                for (position, inner) in elems.iter().enumerate() {
                    parts.push((inner, self.field(value.clone(), &position.to_string(), pattern)?));
                }
            }
            Pat::Struct(record) => {
                for field in &record.fields {
                    parts.push((
                        &*field.pat,
                        self.field(value.clone(), &tune_syntax::spelling(&field.member), pattern)?,
                    ));
                }
            }
            Pat::Slice(list) if !list.elems.iter().any(|it| matches!(it, Pat::Rest(_))) => {
                for (position, inner) in (0..).zip(&list.elems) {
                    parts.push((inner, self.element(value.clone(), &i64::into(position), pattern)?));
                }
            }
            _ => return stop(pattern, "a kernel cannot take this pattern apart; give each value its own `let`"),
        }
        for (inner, part) in parts {
            // Before the 2024 edition, `mut` binds by value even through a reference.
            let is_copied = matches!(inner, Pat::Ident(named) if named.mutability.is_some());
            let part = if is_borrowed && !is_copied { part.borrowed() } else { self.load(part, pattern)? };
            self.bind(inner, part)?;
        }
        Ok(())
    }

    pub(super) fn for_loop(&mut self, for_loop: &ExprForLoop) -> Lowered<Value> {
        let over = self.rvalue(&for_loop.expr)?;
        let sequence = self.sequence(over, &for_loop.expr)?;
        let label = for_loop.label.as_ref().map(|label| label.name.ident.to_string());
        let mut body = |this: &mut Self, item| {
            this.attempt(|this| this.bind(&for_loop.pat, item).inspect_err(|_| this.visit_pat(&for_loop.pat)))?;
            this.attempt(|this| this.statements(&for_loop.body.stmts)).map(drop)
        };
        self.each(&sequence, &counter_name(&for_loop.pat), Some(label), &for_loop.for_token, &mut body)?;
        Ok(Value::UNIT)
    }
}

/// What schedules call the loop: the first name in its pattern.
pub(super) fn counter_name(pattern: &Pat) -> String {
    struct First(Option<String>);
    impl Visit<'_> for First {
        fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
            self.0.get_or_insert(pattern.ident.unraw().to_string());
        }
    }
    let mut first = First(None);
    first.visit_pat(pattern);
    first.0.unwrap_or_else(|| "_".to_owned())
}
