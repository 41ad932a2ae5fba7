//! The part of the entry check that reads data: indices, and what the body asserts of them.

use std::collections::BTreeSet;

use super::code::{Code, emit};
use super::context::{bindings, is_negative};
use crate::expr::{Expr, Op};
use crate::ir::{Axis, Check, Function, Statement, Storage};
use crate::machine::Isa;
use crate::poly::Poly;
use crate::scalar::Scalar;
use crate::scalar_code::Printer;

/// Calls `inspect`, unless the sizes alone prove all that it would.
pub fn call(code: &mut Code, function: &Function) {
    let mut margins = Vec::new();
    each_check(&function.inspection, &mut |check| margins.push(check.margin.as_ref().map(is_negative)));
    if !margins.is_empty() {
        let margins = margins.into_iter().collect::<Option<BTreeSet<_>>>();
        let doubts = margins.map_or("true".into(), |all| Vec::from_iter(all).join(" || "));
        emit!(code, "if {doubts} {{ unsafe {{ inspect(&context) }}?; }}");
    }
}

fn each_check(statements: &[Statement], visit: &mut dyn FnMut(&Check)) {
    for statement in statements {
        match statement {
            Statement::Check(check) => visit(check),
            Statement::Loop(_, body) => each_check(body, visit),
            _ => {}
        }
    }
}

/// Defines `unsafe fn inspect(&Context) -> Option<()>`.
pub fn define(code: &mut Code, function: &Function) {
    let signature = "(context: &Context) -> Option<()> {\nunsafe {";
    // Before AVX2, x86 cannot compare vectors of 64-bit integers.
    emit!(code, "#[inline(never)]\nunsafe fn inspect{signature}\n#[cfg(target_arch = \"x86_64\")]\n{{");
    emit!(code, "{}\nunsafe fn with_avx2{signature} inspect_here(context) }} }}", Isa::Avx2.attribute());
    code.line("if rt::cpu::Cpu::current().has(rt::cpu::Level::Avx2) { return with_avx2(context); }\n}");
    emit!(
        code,
        "inspect_here(context)\n}}\n}}\n#[inline(always)]\nunsafe fn inspect_here{signature}\n{}",
        bindings(function)
    );
    for array in
        function.inspection.iter().flat_map(|statement| statement.arrays(&function.exprs)).collect::<BTreeSet<_>>()
    {
        if function.arrays[array].storage == Storage::Variable {
            emit!(
                code,
                "let mut variable{array} = 0 as {};\nlet array{array} = &raw mut variable{array};",
                function.arrays[array].element.stored()
            );
        }
    }
    inspect(code, &function.inspection, function);
    code.lines("Some(())\n}\n}");
}

fn inspect(code: &mut Code, statements: &[Statement], function: &Function) {
    // No index has been proved yet, but for those that the sizes alone decide.
    let printer = || Printer::new(function, &|_| true);
    let block = |root: Expr| printer().block(root, &Poly::checked);
    for statement in statements {
        match statement {
            // Without an exit, the compiler gives the loop vectors.
            Statement::Loop(Axis { id, extent, .. }, body)
                if body.iter().all(|it| matches!(it, Statement::Check(_))) =>
            {
                emit!(
                    code,
                    "let mut is_right = true;\nfor axis{id} in 0isize..{} {{\nlet turn = || {{",
                    extent.checked()
                );
                inspect(code, body, function);
                code.line("Some(())\n};\nis_right &= turn().is_some();\n}\nif !is_right { return None; }");
            }
            Statement::Loop(Axis { id, extent, .. }, body) => {
                emit!(code, "for axis{id} in 0isize..{} {{", extent.checked());
                inspect(code, body, function);
                code.line("}");
            }
            Statement::Assign(it) => code.line(printer().store(&it.to, &block(it.value), &Poly::checked)),
            Statement::Check(check) if function.exprs[check.test].ty == Scalar::Bool => {
                let fails = match &function.exprs[check.test].op {
                    Op::Holds(margin) => is_negative(margin),
                    _ => format!("!{}", block(check.test)),
                };
                emit!(code, "if {} && {fails} {{ return None; }}", block(check.when));
            }
            Statement::Check(check) => emit!(code, "if {} {{ let _ = {}; }}", block(check.when), block(check.test)),
            Statement::Leave(..) | Statement::Bind(_) => {}
        }
    }
}
