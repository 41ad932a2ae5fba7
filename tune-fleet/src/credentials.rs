//! Credentials and certificates, from the environment and from files. No message holds a secret.

use std::path::PathBuf;

use async_nats::ConnectOptions;
use tune_core::{Error, Result, read_text};
use tune_runner::SECRETS;

pub const REMEDY: &str = "set `NATS_TOKEN`, `NATS_USER` and `NATS_PASSWORD`, `NATS_CREDS` or `NATS_NKEY`";

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The text of the file that the variable names.
fn file(name: &str) -> Result<Option<String>> {
    // The variable may hold the secret itself by mistake, so its value is not repeated.
    let unreadable = |_| Error::new(format!("`{name}` names no text file that can be read; correct or unset it"));
    let read = |path: String| read_text(path.as_ref()).map(|text| text.trim().replace('\r', "")).map_err(unreadable);
    variable(name).map(read).transpose()
}

fn certificate(name: &str) -> Result<Option<PathBuf>> {
    Ok(file(name)?.and(variable(name)).map(PathBuf::from))
}

/// Options that trust the server, and say nothing of who connects.
pub fn anonymous() -> Result<ConnectOptions> {
    let options = ConnectOptions::new();
    Ok(match certificate("NATS_CA")? {
        Some(authority) => options.add_root_certificates(authority).require_tls(true),
        None => options,
    })
}

pub fn identified() -> Result<ConnectOptions> {
    let mut options = anonymous()?;
    let [token, password] =
        SECRETS.map(|name| variable(name).map_or_else(|| file(&format!("{name}_FILE")), |it| Ok(Some(it))));
    if let Some(token) = token? {
        options = options.token(token);
    }
    if let Some((user, password)) = both(("NATS_USER", variable("NATS_USER")), ("NATS_PASSWORD", password?))? {
        options = options.user_and_password(user, password);
    }
    if let Some(seed) = file("NATS_NKEY")? {
        options = options.nkey(seed);
    }
    if let Some(text) = file("NATS_CREDS")? {
        let unfit = |_| Error::new("the file in `NATS_CREDS` holds no JWT and seed; use one that `nsc` wrote");
        options = options.credentials(&(text + "\n")).map_err(unfit)?;
    }
    if let Some((own, key)) = both(("NATS_CERT", certificate("NATS_CERT")?), ("NATS_KEY", certificate("NATS_KEY")?))? {
        options = options.add_client_certificate(own, key).require_tls(true);
    }
    Ok(options)
}

fn both<T>(first: (&str, Option<T>), second: (&str, Option<T>)) -> Result<Option<(T, T)>> {
    if first.1.is_some() != second.1.is_some() {
        return Err(Error::new(format!("only one of `{}` and `{}` is set; set both or neither", first.0, second.0)));
    }
    Ok(first.1.zip(second.1))
}
