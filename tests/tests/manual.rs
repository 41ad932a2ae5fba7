//! The README, the architecture and the pages of `docs/`: their examples compile, and their links lead somewhere.

use std::path::{Path, PathBuf};

use autotune_tests::{Package, dependencies, manifest, repository};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};

#[derive(Default)]
struct Page {
    /// The language and the text of each.
    blocks: Vec<(String, String)>,
    links: Vec<String>,
    anchors: Vec<String>,
}

fn read(path: &Path) -> Page {
    let (text, mut page, mut words) = (tune_core::read_text(path).unwrap(), Page::default(), String::new());
    let mut events = TextMergeStream::new(Parser::new_ext(&text, Options::ENABLE_TABLES));
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                let Some(Event::Text(code)) = events.next() else { panic!("{path:?} has an empty block") };
                page.blocks.push((language.into_string(), code.into_string()));
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                page.links.push(dest_url.into_string())
            }
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(text) | Event::Code(text) => words += &text,
            Event::End(TagEnd::Heading(_)) => {
                let anchor = words.to_lowercase().replace(' ', "-");
                page.anchors
                    .push(anchor.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), ""));
            }
            _ => {}
        }
    }
    page
}

fn pages() -> Vec<PathBuf> {
    let files = repository().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let at_top = ["README.md", "ARCHITECTURE.md"].map(|name| repository().join(name));
    files.filter(|file| file.extension().is_some_and(|it| it == "md")).chain(at_top).collect()
}

/// A block that starts with a comment such as `// src/blur.c` is that file. Other Rust is a module.
#[test]
fn every_example_compiles() {
    let (package, mut modules) = (Package::new("manual", "fn main() {}"), String::new());
    let others =
        "image = { version = '*', default-features = false }\nndarray = { version = '*', default-features = false }\n";
    package.write("Cargo.toml", &manifest("manual", &(dependencies(", features = [\"cuda\", \"rayon\"]") + others)));
    package.edit("Cargo.toml", "tune-build\" }", "tune-build\", features = [\"cuda\"] }");
    for path in pages() {
        for (number, (language, code)) in read(&path).blocks.into_iter().enumerate() {
            let first_line = code.lines().next().and_then(|line| line.strip_prefix("// "));
            if let Some(file) = first_line.filter(|line| !line.contains(' ')) {
                package.write(file, &code);
            } else if language.starts_with("rust") {
                let name = format!(
                    "{}_{number}",
                    path.file_stem().unwrap().to_str().unwrap().replace('-', "_").to_lowercase()
                );
                let import = if code.contains("use autotune::") {
                    ""
                } else {
                    "#[allow(unused_imports)] use autotune::autotune;"
                };
                package.write(&format!("src/{name}.rs"), &format!("{code}\n{import}"));
                modules += &format!("pub mod {name};\n");
            }
        }
    }
    assert!(modules.contains("readme_0") && package.read("build.rs").starts_with("// build.rs"));
    package.write("src/lib.rs", &modules);
    // As a dev build, but with the build script's crates as the tests of CUDA compile them.
    package.succeeds("CARGO_PROFILE_RELEASE_OPT_LEVEL=0 check --release");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for path in pages() {
        for link in read(&path).links.into_iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            if !target.exists() || (!anchor.is_empty() && !read(&target).anchors.iter().any(|it| it == anchor)) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
