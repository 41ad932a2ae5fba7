//! Links each kind of library for Apple silicon, and inspects it in place of a Mac that would load it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use autotune_tests::{BOTH_KINDS, C_KERNEL, Package, cross_rustc};
use object::macho::{LC_CODE_SIGNATURE, MH_DYLIB, MH_EXECUTE};
use object::read::macho::{MachHeader, MachOFile64};
use object::{Architecture, Endianness, Object, ObjectSymbol};
use serde_json::json;
use tune_core::{Measurement, Outcome, Result};
use tune_fleet::{Hardware, Perform};
use tune_runner::{Artifact, Harness, Host, Reply, Request, Stress};

use crate::processes::{KEY, Server};

const TARGET: &str = "aarch64-apple-darwin";
/// Apple's SDK is not free to copy. These stand for its libraries, and the loader is left to find most of their symbols.
const STUBS: [&str; 4] = ["System", "c", "m", "iconv"];
const KNOWN_SYMBOLS: &str = "dyld_stub_binder, __tlv_bootstrap, _malloc";

const PLUG_IN: &str = r#"
unsafe extern "C" { static HOST_DATA: u8; fn host_function(data: &u8); }
#[unsafe(no_mangle)] unsafe extern "C" fn start() { unsafe { host_function(&HOST_DATA) } }
#[autotune::autotune(knobs(A = [1, 2]), case(n = 1))] pub fn plugged(n: usize) -> usize { n + A - A }"#;

/// Asserts what macOS demands of a file, and gives its exports.
fn inspect(path: &Path, file_type: u32) -> BTreeSet<String> {
    let bytes = std::fs::read(path).unwrap();
    let file = MachOFile64::<Endianness>::parse(&*bytes).unwrap();
    assert_eq!((file.architecture(), file.macho_header().filetype(file.endian())), (Architecture::Aarch64, file_type));
    let commands = Vec::from_iter(file.macho_load_commands().unwrap().flatten());
    assert!(commands.iter().any(|command| command.cmd() == LC_CODE_SIGNATURE));
    let symbols = commands.iter().find_map(|command| command.symtab().unwrap()).unwrap();
    assert_eq!(symbols.stroff.get(file.endian()) % 8, 0, "macOS 27 refuses a misaligned string pool");
    let imports = Vec::from_iter(file.symbols().filter(ObjectSymbol::is_undefined).map(|it| it.name().unwrap()));
    let is_missing = |name: &&&str| {
        ["__ZN", "__R", "autotune", "variant", "host_function", "HOST_DATA", "scale"].iter().any(|it| name.contains(it))
    };
    assert_eq!(imports.iter().find(is_missing), None, "no library of the system has it");
    assert!(imports.contains(&"_malloc") || !file.symbols().any(|it| it.name() == Ok("_malloc")), "it has a stand-in");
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

/// Tunes `package`, builds its program, and gives the exports of each kind of library, and the program's bytes as text.
fn tune_and_build(package: &Package, name: &str) -> (BTreeSet<Vec<&'static str>>, String) {
    for name in STUBS {
        let known = format!("exports:\n  - targets: [arm64-macos]\n    symbols: [{KNOWN_SYMBOLS}]");
        let header = "--- !tapi-tbd\ntbd-version: 4\ntargets: [arm64-macos]";
        let stub = format!("{header}\ninstall-name: /usr/lib/lib{name}.dylib\n{known}\n...\n");
        package.write(&format!("sdk/usr/lib/lib{name}.tbd"), &stub);
    }
    let flags = "['-Clink-arg=-undefined', '-Clink-arg=dynamic_lookup']";
    package.write(".cargo/config.toml", &format!("[target.{TARGET}]\nlinker = 'rust-lld'\nrustflags = {flags}"));
    package.set("SDKROOT", package.path("sdk"));
    package.set("RUSTC", cross_rustc());

    let (server, seen, own) = (Server::start(""), Arc::default(), Hardware::detect(Err(String::new())));
    let host = Host { machine: "neon-apple-27-88".into(), ..own.host.clone() };
    server.scripted_worker(Hardware { target: TARGET.into(), host, ..own }, Inspector(Arc::clone(&seen)));
    package.succeeds(&format!("tune --server {} --on {KEY}", server.url));

    package.succeeds(&format!("AUTOTUNE=frozen CARGO_PROFILE_RELEASE_STRIP=none build --release --target {TARGET}"));
    let program = package.target_folder().join(TARGET).join("release").join(name);
    inspect(&program, MH_EXECUTE);
    let kinds = seen.lock().unwrap().clone();
    (kinds, String::from_utf8_lossy(&std::fs::read(program).unwrap()).into_owned())
}

#[test]
fn every_library_and_the_program_link_for_apple_silicon() {
    let package = Package::new("fleet-apple", BOTH_KINDS);
    package.write("src/lib.rs", PLUG_IN);
    package.append("Cargo.toml", "[lib]\nname = 'plug_in'\ncrate-type = ['cdylib']\n");
    let (kinds, program) = tune_and_build(&package, "fleet-apple");
    let all = [vec!["_serve"], vec!["_variant0"], vec!["_autotune_serve"], vec!["_autotune_serve", "_variant0"]];
    assert_eq!(kinds, all.into());
    assert!(package.tuned().iter().any(|name| name.ends_with("plugged")), "{:?}", package.tuned());
    assert!(program.contains("autotune_sum"), "it has no generated code");
}

#[test]
#[ignore = "it needs Clang and llvm-ar, which scripts/try-release installs"]
fn c_kernels_link_for_apple_silicon() {
    let package = Package::new("fleet-apple-c", C_KERNEL[0]);
    package.write("src/scale.c", C_KERNEL[1]);
    package.set("CC_aarch64_apple_darwin", "clang");
    package.set("AR_aarch64_apple_darwin", "llvm-ar");
    let (kinds, program) = tune_and_build(&package, "fleet-apple-c");
    assert!(kinds.contains(&vec!["_autotune_serve", "_variant0"]), "{kinds:?}");
    assert!(program.contains("_scale_calls"), "its global is not renamed");
}
