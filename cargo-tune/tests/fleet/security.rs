//! Credentials, TLS and rights.

use std::fs;
use std::process::Command;

use async_nats::{ConnectOptions, jetstream};
use autotune_tests::{Package, repository};
use data_encoding::BASE64URL_NOPAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

use crate::processes::{KEY, Process, Server, tune};

const SECRET: &str = "s3cr3t-w0rd";

/// What `cargo tune fleet` prints, if it succeeds, or else its error.
fn fleet(variables: &str, url: &str) -> Result<String, String> {
    let mut process = Process::start(&mut tune(variables, &format!("fleet --server {url}")));
    let (code, output) = (process.exit_code(), process.output());
    assert!(!output.contains(SECRET), "{output}");
    if code == Some(0) { Ok(output) } else { Err(output) }
}

/// Asserts that a worker and a client with `variables` meet, and that a client without gets `refusal`.
fn admits_only(server: &Server, variables: &str, refusal: &str) {
    let _worker = server.worker(variables);
    assert!(fleet(variables, &server.url).unwrap().contains("idle"));
    let error = fleet("", &server.url).unwrap_err();
    assert!(error.contains(refusal), "{error}");
}

#[test]
fn off_loopback_a_worker_refuses_a_server_that_admits_anyone() {
    let token = format!("authorization {{ token: {SECRET:?} }}");
    let with_guest = "authorization { users: [{user: guest, password: guest}] }\nno_auth_user: guest";
    // This address leads to the test's own server, and is not one of loopback.
    let worker = |server: &Server, variables: &str| {
        Process::start(&mut tune(variables, &format!("worker --server nats://0.0.0.0:{} --key {KEY}", server.port)))
    };
    for (configuration, variables) in
        [("", ""), ("", "NATS_TOKEN=any"), (with_guest, "NATS_USER=guest NATS_PASSWORD=guest")]
    {
        let server = Server::start(configuration);
        let mut refused = worker(&server, variables);
        refused.says("asks for no credentials");
        assert_eq!(refused.exit_code(), Some(2));
    }
    let full = Server::start("max_connections: 1");
    let mut unsure = worker(&full, "");
    unsure.says("cannot tell whether the server");
    assert_eq!(unsure.exit_code(), Some(2));

    let mut server = Server::start(&token);
    let mut admitted = worker(&server, &format!("NATS_TOKEN={SECRET}"));
    admitted.says("serving");
    server.restart("", false);
    admitted.says("asks for no credentials");
}

#[test]
fn a_token_comes_from_the_environment_or_a_file_and_never_from_the_address() {
    let server = Server::start(&format!("authorization {{ token: {SECRET:?} }}"));
    admits_only(&server, &format!("NATS_TOKEN={SECRET}"), "refuses these credentials; set `NATS_TOKEN`");
    fs::write(server.path("token"), format!("\u{feff}{SECRET}\r\n")).unwrap();
    fleet(&format!("NATS_TOKEN_FILE={}", server.path("token").display()), &server.url).unwrap();
    let error = |variables: &str, url: &str| fleet(variables, url).unwrap_err();
    assert!(error(&format!("NATS_TOKEN={SECRET}x"), &server.url).contains("refuses these credentials"));
    assert!(error(&format!("NATS_TOKEN_FILE={SECRET}"), &server.url).contains("`NATS_TOKEN_FILE` names no text file"));
    assert!(error("", &server.url.replace("//", &format!("//{SECRET}@"))).contains("must not hold credentials"));
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, nats: Value) -> String {
    let claims = json!({ "jti": "A", "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "name": "n", "nats": nats });
    let parts = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), claims]
        .map(|it| BASE64URL_NOPAD.encode(it.to_string().as_bytes()));
    let signed = parts.join(".");
    format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
fn credential_files_and_seeds_work() {
    let (operator, system, account, user) =
        (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account(), KeyPair::new_user());
    let limits = json!({ "subs": -1, "conn": -1, "data": -1, "payload": -1, "mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1 });
    let of_account = |key: &KeyPair, limits: Value| {
        format!(
            "{}: {:?}",
            key.public_key(),
            jwt(&operator, key, json!({ "type": "account", "version": 2, "limits": limits }))
        )
    };
    let server = Server::start(&format!(
        "operator: {:?}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload {{\n{}\n{}\n}}",
        jwt(&operator, &operator, json!({ "type": "operator", "version": 2 })),
        system.public_key(),
        of_account(&system, json!({})),
        of_account(&account, limits),
    ));
    let (token, seed) = (
        jwt(&account, &user, json!({ "type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1 })),
        user.seed().unwrap(),
    );
    let text = format!(
        "-----BEGIN NATS USER JWT-----\n{token}\n------END NATS USER JWT------\n\n\
         -----BEGIN USER NKEY SEED-----\n{seed}\n------END USER NKEY SEED------\n"
    );
    fs::write(server.path("creds"), text.replace('\n', "\r\n")).unwrap();
    admits_only(&server, &format!("NATS_CREDS={}", server.path("creds").display()), "refuses these credentials");

    let server = Server::start(&format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public_key()));
    fs::write(server.path("seed"), seed).unwrap();
    admits_only(&server, &format!("NATS_NKEY={}", server.path("seed").display()), "refuses these credentials");
}

#[test]
fn tls_works_with_a_private_authority_and_client_certificates() {
    let folder = tempfile::tempdir().unwrap();
    let issue = |name: &str, rest: &str| {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {rest}"
        );
        assert!(
            Command::new("openssl")
                .args(line.split_whitespace())
                .current_dir(&folder)
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    issue("ca", "");
    for name in ["server", "user"] {
        issue(
            name,
            "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,IP:0.0.0.0",
        );
    }
    let at = folder.path().display();
    let server = Server::start(&format!(
        "tls {{ cert_file: \"{at}/server.pem\", key_file: \"{at}/server.key\", ca_file: \"{at}/ca.pem\", verify: true }}"
    ));
    admits_only(
        &server,
        &format!("NATS_CA={at}/ca.pem NATS_CERT={at}/user.pem NATS_KEY={at}/user.key"),
        "name its authority in `NATS_CA`",
    );
    assert!(fleet(&format!("NATS_CA={at}/ca.pem"), &server.url).unwrap_err().contains("`NATS_CERT`"));
    // Off loopback, a demand for a certificate counts as one for credentials.
    let variables = format!("NATS_CA={at}/ca.pem NATS_CERT={at}/user.pem NATS_KEY={at}/user.key");
    Process::start(&mut tune(&variables, &format!("worker --server nats://0.0.0.0:{} --key {KEY}", server.port)))
        .says("serving");
}

#[test]
fn the_documented_rights_let_a_client_tune_and_keep_a_worker_from_sending_code() {
    let documented = fs::read_to_string(repository().join("docs/nats-server.conf")).unwrap();
    let passwords = format!("CLIENT_PASSWORD: \"c{SECRET}\"\nWORKER_PASSWORD: \"w{SECRET}\"");
    // The other tests have the subjects that the server uses by default.
    let flags = if Server::minor_version() >= 14 { "feature_flags { js_ack_fc_v2: true }" } else { "" };
    let server = Server::start(&format!("{passwords}\n{flags}\n{documented}"));
    let login = |user: &str| format!("NATS_USER={user} NATS_PASSWORD={}{SECRET}", &user[..1]);
    let worker = server.worker(&login("worker"));
    let package = Package::new(
        "fleet-rights",
        r#"#[autotune::autotune(knobs(TELLS = [0, 1]), case(n = 5))]
        fn same(n: u64) -> u64 { assert!(TELLS == 0, "{:?}", std::env::var("NATS_PASSWORD")); n }
        fn main() { same(1); }"#,
    );
    let printed = package.succeeds(&format!("{} tune --server {} --on {KEY} --trials 9", login("client"), server.url));
    let logged = json!(package.logged("trials")).to_string();
    assert!(logged.contains("Err(NotPresent)"), "{logged}");
    for text in [printed.stdout, printed.stderr, logged, package.read("autotune.json"), worker.output()] {
        assert!(!text.contains(SECRET), "{text}");
    }
    assert!(!server.log().contains("Violation"), "{}", server.log());

    assert!(fleet(&login("worker"), &server.url).unwrap_err().contains("use credentials with a client's rights"));
    let forbidden = [
        ("worker", "autotune.jobs.any"),
        ("worker", "$O.autotune_files.C.any"),
        ("worker", "$JS.API.STREAM.DELETE.AUTOTUNE_JOBS"),
        ("client", "autotune.reports.any"),
        ("client", "$KV.autotune_workers.any"),
    ];
    for (user, subject) in forbidden {
        let options = ConnectOptions::with_user_and_password(user.into(), format!("{}{SECRET}", &user[..1]));
        server.directly(options, async |nats| {
            let mut jetstream = jetstream::new(nats);
            jetstream.set_timeout(std::time::Duration::from_millis(200));
            assert!(jetstream.publish(subject, "{}".into()).await.unwrap().await.is_err());
        });
        // Servers differ in how they name the user.
        let is_violation = |line: &str| ["Violation", &format!("{user}\""), subject].iter().all(|it| line.contains(it));
        autotune_tests::eventually(subject, &|| server.log().lines().any(is_violation));
    }
}
