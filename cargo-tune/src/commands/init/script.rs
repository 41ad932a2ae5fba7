//! Adds the call to a build script, keeping the rest of its text.

use proc_macro2::LineColumn;
use syn::spanned::Spanned;
use syn::{Item, ItemFn, ReturnType, Stmt};
use tune_core::{Error, Result};
use tune_syntax::mentions;

use crate::shell::Shell;

const CALL: &str = "tune_build::tune();";

/// The script's new text, or `None` if it has the call. An empty `text` is a new script.
pub fn with_call(text: &str, shell: &Shell) -> Result<Option<String>> {
    let new = inserted(text)?;
    if new.is_some() && !text.trim().is_empty() && !text.contains("rerun-if-") {
        shell.warning(
            "the build script no longer reruns on every change in the package; \
             have it print `cargo:rerun-if-changed=FILE` for each file that it reads",
        );
    }
    Ok(new)
}

fn inserted(text: &str) -> Result<Option<String>> {
    if text.trim().is_empty() {
        return Ok(Some(format!("fn main() {{\n    {CALL}\n}}\n")));
    }
    let refusal = |reason: String| Error::new(format!("{reason}; mend it, or call `{CALL}` in its `main` yourself"));
    let file =
        syn::parse_file(text).map_err(|error| refusal(format!("line {}: {error}", error.span().start().line)))?;
    if mentions(&file, &|word| word == "tune_build") {
        return Ok(None);
    }
    let is_main =
        |item| if let Item::Fn(function) = item { Some(function).filter(|it| it.sig.ident == "main") } else { None };
    let mains: Vec<_> = file.items.into_iter().filter_map(is_main).collect();
    if mains.is_empty() {
        return Err(refusal("it has no `fn main`".into()));
    }
    // A `cfg` may choose among several. The last is edited first, so that the others stay where they are.
    Ok(Some(mains.iter().rev().fold(text.to_owned(), |text, main| insert(&text, main))))
}

/// The call comes last, so that it sees the files that the script writes, unless `main` may return before.
fn insert(text: &str, main: &ItemFn) -> String {
    let offset = |LineColumn { line, column }: LineColumn| {
        let start: usize = text.split_inclusive('\n').take(line - 1).map(str::len).sum();
        start + text[start..].chars().take(column).map(char::len_utf8).sum::<usize>()
    };
    let (statements, closing) = (&main.block.stmts, offset(main.block.brace_token.span.close().start()));
    let starts_line = |at: usize| text[..at].rsplit('\n').next().filter(|start| start.trim().is_empty());
    let indent = statements.first().and_then(|first| starts_line(offset(first.span().start()))).unwrap_or("    ");

    let tail = statements.last().filter(|last| match last {
        Stmt::Expr(_, semicolon) => semicolon.is_none(),
        Stmt::Macro(call) => call.semi_token.is_none(),
        _ => false,
    });
    let follower = if mentions(&main.block, &|word| word == "return" || word == "exit") {
        statements.first()
    } else {
        tail.filter(|_| !matches!(main.sig.output, ReturnType::Default))
    };
    if let Some(at) = follower.map(|statement| offset(statement.span().start())) {
        return format!("{}{CALL}\n{indent}{}", &text[..at], &text[at..]);
    }
    let end = tail.map_or(closing, |tail| offset(tail.span().end()));
    let semicolon = if tail.is_some() && !text[..end].ends_with('}') { ";" } else { "" };
    let body = format!("{}{semicolon}{}", &text[..end], &text[end..closing]);
    format!("{}\n{indent}{CALL}\n{}", body.trim_end(), &text[closing..])
}

#[test]
fn the_call_is_added_where_it_always_runs() {
    for (old, new) in [
        ("fn main() {}", "fn main() {\n    CALL\n}"),
        ("// é\nfn main() {\n\ta(\"é\") // Why.\n}\n", "// é\nfn main() {\n\ta(\"é\"); // Why.\n\tCALL\n}\n"),
        ("fn main() -> R {\n  a()?;\n  Ok(())\n}", "fn main() -> R {\n  a()?;\n  CALL\n  Ok(())\n}"),
        ("fn main() {\n    if a { return; }\n}", "fn main() {\n    CALL\n    if a { return; }\n}"),
        ("// tune_build::tune();\nfn main() { a(); }", "// tune_build::tune();\nfn main() { a();\n    CALL\n}"),
    ] {
        let edited = inserted(old).unwrap().unwrap();
        assert_eq!(edited, new.replace("CALL", CALL));
        assert_eq!(inserted(&edited), Ok(None));
    }
    assert!(inserted("fn main() {\n let }").unwrap_err().to_string().starts_with("line 2"));
}
