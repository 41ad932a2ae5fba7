//! `cargo tune completions`.

use clap::Command;
use clap_complete::Shell as Dialect;

use crate::exit::Exit;
use crate::shell::Shell;

/// Bash has one function for each command, so this one stands in front of Cargo's own.
const BASH_FRONT: &str = r#"
declare -F _cargo >/dev/null || { declare -F _completion_loader >/dev/null && _completion_loader cargo; }
_cargo_or_tune() {
    if [[ ${COMP_WORDS[1]} == tune && $COMP_CWORD -gt 1 ]]; then
        local COMP_WORDS=(tune "${COMP_WORDS[@]:2}") COMP_CWORD=$((COMP_CWORD - 1))
        _cargo_tune tune "$2" "$3"
    elif declare -F _cargo >/dev/null; then
        _cargo "$@"
    fi
}
complete -F _cargo_or_tune -o bashdefault -o default cargo
complete -F _cargo_tune -o bashdefault -o default cargo-tune"#;

pub fn run(tune: Command, dialect: Dialect, shell: &Shell) -> Exit {
    // Fish adds to what it knows of Cargo. In zsh, Cargo's own completion asks for that of `cargo-tune`.
    let (mut command, name) = match dialect {
        Dialect::Fish => (Command::new("cargo").subcommand(tune.name("tune")), "cargo"),
        // With a dash in the name, the script does not find the flags of subcommands.
        Dialect::Bash => (tune, "cargo_tune"),
        _ => (tune, "cargo-tune"),
    };
    let mut script = Vec::new();
    clap_complete::generate(dialect, &mut command, name, &mut script);
    shell.print(format!(
        "{}{}",
        String::from_utf8_lossy(&script),
        if dialect == Dialect::Bash { BASH_FRONT } else { "" }
    ));
    Exit::Success
}
