//! Links each kind of library for Apple silicon, and inspects it in place of a Mac that would load it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use autotune_tests::{BOTH_KINDS, Package, cross_rustc};
use object::macho::{LC_CODE_SIGNATURE, MH_DYLIB, MH_EXECUTE};
use object::read::macho::{MachHeader, MachOFile64};
use object::{Architecture, Endianness, Object, ObjectSymbol};
use serde_json::json;
use tune_core::{Measurement, Outcome, Result};
use tune_fleet::{Hardware, Perform};
use tune_runner::{Artifact, Harness, Host, Reply, Request, Stress};

use crate::processes::{KEY, Server};

const TARGET: &str = "aarch64-apple-darwin";
/// Apple's SDK is not free to copy. These stand for its libraries, and the loader is left to find their symbols.
const STUBS: [&str; 4] = ["System", "c", "m", "iconv"];

/// Asserts what macOS demands of a file, and gives its exports.
fn inspect(path: &Path, file_type: u32) -> BTreeSet<String> {
    let bytes = std::fs::read(path).unwrap();
    let file = MachOFile64::<Endianness>::parse(&*bytes).unwrap();
    assert_eq!((file.architecture(), file.macho_header().filetype(file.endian())), (Architecture::Aarch64, file_type));
    let commands = Vec::from_iter(file.macho_load_commands().unwrap().flatten());
    assert!(commands.iter().any(|command| command.cmd() == LC_CODE_SIGNATURE));
    let symbols = commands.iter().find_map(|command| command.symtab().unwrap()).unwrap();
    assert_eq!(symbols.stroff.get(file.endian()) % 8, 0, "macOS 27 refuses a misaligned string pool");
    for import in file.symbols().filter(ObjectSymbol::is_undefined) {
        let name = import.name().unwrap();
        assert!(!["__ZN", "__R", "autotune", "variant"].iter().any(|ours| name.contains(ours)), "{name} is not linked");
    }
    file.exports().unwrap().iter().map(|export| String::from_utf8_lossy(export.name()).into_owned()).collect()
}

/// Makes up times, and notes which of a trial's exports each library has.
struct Inspector(Arc<Mutex<BTreeSet<Vec<&'static str>>>>);

impl Perform for Inspector {
    fn perform(&mut self, harness: &Harness, request: &Request) -> Result<Reply> {
        for library in request.clone().files().into_iter().map(|path| &*path).chain([&harness.library]) {
            let exports = inspect(library, MH_DYLIB);
            let own = ["_serve", "_autotune_serve", "_variant0"].into_iter().filter(|name| exports.contains(*name));
            self.0.lock().unwrap().insert(own.collect());
        }
        let outcome = |artifact: &Artifact| {
            Outcome::Measured(Measurement::of(&[if *artifact == Artifact::Original { 2e-3 } else { 1e-3 }; 3]))
        };
        Ok(match request {
            Request::Probe(task) => {
                let time = json!({ "secs": 0, "nanos": 1 });
                let rest = json!({ "task": task, "measures": ["5"], "seconds": 2e-3, "checking": time, "cost": time, "stack": 1, "prints": false, "memory": 1 });
                Reply::Reference(Ok(serde_json::from_value(rest).unwrap()))
            }
            Request::Stress(..) => Reply::Stress(Stress::default()),
            Request::Open(..) => Reply::Seconds(Ok(2e-3)),
            Request::Run { batch, .. } => Reply::Outcomes(batch.iter().map(outcome).collect()),
            Request::Ask(request) => unreachable!("{request}"),
        })
    }
}

#[test]
fn every_library_and_the_program_link_for_apple_silicon() {
    let (server, package) = (Server::start(""), Package::new("fleet-apple", BOTH_KINDS));
    for name in STUBS {
        let stub = format!(
            "--- !tapi-tbd\ntbd-version: 4\ntargets: [arm64-macos]\ninstall-name: /usr/lib/lib{name}.dylib\n...\n"
        );
        package.write(&format!("sdk/usr/lib/lib{name}.tbd"), &stub);
    }
    let flags = "['-Clink-arg=-undefined', '-Clink-arg=dynamic_lookup']";
    package.write(".cargo/config.toml", &format!("[target.{TARGET}]\nlinker = 'rust-lld'\nrustflags = {flags}"));
    package.set("SDKROOT", package.path("sdk"));
    package.set("RUSTC", cross_rustc());

    let (seen, own) = (Arc::default(), Hardware::detect(Err(String::new())));
    let host = Host { machine: "neon-apple-27-88".into(), ..own.host.clone() };
    server.scripted_worker(Hardware { target: TARGET.into(), host, ..own }, Inspector(Arc::clone(&seen)));
    package.succeeds(&format!("tune --server {} --on {KEY}", server.url));
    let kinds = [vec!["_serve"], vec!["_variant0"], vec!["_autotune_serve"], vec!["_autotune_serve", "_variant0"]];
    assert_eq!(*seen.lock().unwrap(), kinds.into());

    package.succeeds(&format!("AUTOTUNE=frozen CARGO_PROFILE_RELEASE_STRIP=none build --release --target {TARGET}"));
    let program = package.target_folder().join(TARGET).join("release/fleet-apple");
    inspect(&program, MH_EXECUTE);
    assert!(
        String::from_utf8_lossy(&std::fs::read(program).unwrap()).contains("autotune_sum"),
        "it has no generated code"
    );
}
