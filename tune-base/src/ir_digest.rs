//! A digest of what one kernel's probes mean in a module of LLVM IR.
//!
//! It covers the target, the instructions of each function that a probe reaches, the constants that the lifter can
//! read, and the types of the probe's arguments. So code that was lifted from one probe is right for any other with its
//! digest. It leaves out what moves with other edits and from one build to another: names, numbering, paths and lines.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use crate::text::digest;

/// What the symbols of probes and markers start with.
const OWN: &str = "@__autotune_";
/// Debug information that says only where something stands. The unit would lead to all of the crate.
const PLACES: [&str; 4] = ["!DIFile", "!DISubprogram", "!DILexicalBlock", "!DICompileUnit"];

/// What a digest is to cover of a kernel.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Probes,
    /// In a module where kernels offer their regions.
    Regions,
    /// The same, for code that names the line of a region.
    RegionsAndLines,
}

pub struct IrDigests<'a> {
    target: String,
    /// Functions with their headers, then what follows the `=` of globals, types and attribute groups.
    items: HashMap<&'a str, &'a str>,
    metadata: HashMap<&'a str, &'a str>,
}

/// Words, strings, names with their signs, and punctuation, up to a comment.
fn tokens(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        line = line.trim_ascii_start();
        let first = line.chars().next().filter(|&first| first != ';')?;
        let sign = usize::from("@%#!$".contains(first));
        let length = match line[sign..].strip_prefix('"') {
            Some(rest) => rest.find('"').map_or(line.len(), |end| sign + end + 2),
            None => {
                let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$-".contains(byte);
                (sign + line[sign..].bytes().take_while(is_plain).count()).max(first.len_utf8())
            }
        };
        let token;
        (token, line) = line.split_at(length);
        Some(token)
    })
}

impl<'a> IrDigests<'a> {
    pub fn new(mut source: &'a str) -> Self {
        let mut module = Self { target: String::new(), items: HashMap::new(), metadata: HashMap::new() };
        while !source.is_empty() {
            let is_function = source.starts_with("define ");
            let item;
            (item, source) = source.split_once(if is_function { "\n}" } else { "\n" }).unwrap_or((source, ""));
            if is_function {
                module.items.extend(tokens(item).find(|token| token.starts_with('@')).map(|name| (name, item)));
            } else if item.starts_with("target ") {
                module.target += item;
            } else if let Some(name) = tokens(item).find(|&token| token != "attributes") {
                let table = if name.starts_with('!') { &mut module.metadata } else { &mut module.items };
                let definition = item.strip_prefix("attributes ").unwrap_or(item).strip_prefix(name);
                table.extend(definition.and_then(|rest| rest.strip_prefix(" = ")).map(|text| (name, text)));
            }
        }
        module
    }

    /// That of the kernel `identity`. `None` if it has nothing of that kind.
    pub fn of_kernel(&self, identity: &str, subject: Subject) -> Option<String> {
        let digest = |(&name, _): (&&'a str, _)| Walk::digest(self, identity, subject, name);
        let mut digests = Vec::new();
        if subject == Subject::Probes {
            let probe = |number| self.items.get_key_value(&*format!("{OWN}probe_{identity}_{number}"));
            digests.extend((0..).map_while(probe).map(digest));
        } else {
            // Any function may offer a region, such as a closure to which only a vtable leads.
            let offering = self.items.iter().filter(|(_, text)| text.starts_with("define ") && text.contains(identity));
            digests.extend(offering.map(digest));
            digests.sort();
        }
        (!digests.is_empty()).then(|| digests.concat())
    }
}

/// Writes out all that one function reaches, with names replaced by the order in which they appear.
struct Walk<'m, 'a> {
    module: &'m IrDigests<'a>,
    identity: &'m str,
    subject: Subject,
    numbers: HashMap<(char, &'a str), usize>,
    reached: HashSet<&'a str>,
    /// The items that were reached and are yet to be written.
    pending: Vec<&'a str>,
    text: String,
}

impl<'m, 'a> Walk<'m, 'a> {
    fn digest(module: &'m IrDigests<'a>, identity: &'m str, subject: Subject, root: &'a str) -> String {
        let (numbers, reached, pending) = Default::default();
        let mut walk = Self { module, identity, subject, numbers, reached, pending, text: module.target.clone() };
        walk.refer(root);
        while let Some(name) = walk.pending.pop() {
            walk.refer(name);
            match module.items.get(name) {
                Some(item) if item.starts_with("define ") => walk.function(name, item),
                // The lifter reads no constant that holds an address. Most of those say where a panic stands.
                Some(item) if name.starts_with('@') && tokens(item).any(|token| token.starts_with('@')) => {}
                Some(item) => walk.line(item),
                None => walk.node(module.metadata.get(name).unwrap_or(&"")),
            }
        }
        digest(&walk.text)
    }

    fn number(&mut self, sign: char, name: &'a str) {
        let next = self.numbers.len();
        let number = *self.numbers.entry((sign, name)).or_insert(next);
        let _ = write!(self.text, "{sign}{number} ");
    }

    fn refer(&mut self, token: &'a str) {
        self.number(char::from(token.as_bytes()[0]), &token[1..]);
        if (is_node(&token) || self.module.items.contains_key(token)) && self.reached.insert(token) {
            self.pending.push(token);
        }
    }

    fn word(&mut self, word: &str) {
        self.text.extend([word, " "]);
    }

    fn function(&mut self, name: &str, item: &'a str) {
        for (at, line) in item.lines().enumerate() {
            match tokens(line).next() {
                Some(first) if first.starts_with("#dbg_") => {}
                Some(label) if at > 0 && !line.starts_with(' ') => self.number('%', label),
                // The last argument of an offer is its line.
                _ if self.subject == Subject::Regions && line.contains(&format!("{}_offer(", self.identity)) => {
                    self.line(line.rsplit_once(", i").map_or(line, |parts| parts.0))
                }
                _ => self.line(line),
            }
        }
        // The variables of a probe have the types of its arguments and its result.
        let field = |text: &'a str, name: &str| tokens(text).skip_while(|&token| token != name).find(is_node);
        let subprogram = field(item, "!dbg").and_then(|node| self.module.metadata.get(node));
        if let Some(variables) = subprogram.and_then(|node| field(node, "retainedNodes"))
            && name.contains("_probe")
        {
            self.refer(variables);
        }
    }

    fn line(&mut self, line: &'a str) {
        for token in tokens(line) {
            match (token.as_bytes()[0], self.module.items.get(token)) {
                (b'%', _) | (b'#', Some(_)) => self.refer(token),
                (b'@', Some(item)) if item.starts_with("define ") || is_constant(item) => self.refer(token),
                (b'@', _) if token.starts_with(OWN) => {
                    self.word(token.split_once(self.identity).map_or("another", |parts| parts.1));
                    self.word("marker");
                }
                // Facts about a value, such as its range, are tuples of numbers.
                _ if is_node(&token) => {
                    let node = self.module.metadata.get(token).and_then(|node| node.strip_prefix("!{"));
                    self.word(node.filter(|rest| !rest.contains('!')).unwrap_or_default());
                }
                _ => self.word(token),
            }
        }
        self.word("\n");
    }

    fn node(&mut self, node: &'a str) {
        if PLACES.iter().any(|kind| node.trim_start_matches("distinct ").starts_with(kind)) {
            return;
        }
        let mut tokens = tokens(node);
        while let Some(token) = tokens.next() {
            match token {
                "line" | "identifier" => drop(tokens.nth(1)),
                _ if is_node(&token) => self.refer(token),
                _ => self.word(token),
            }
        }
    }
}

fn is_node(token: &&str) -> bool {
    token.strip_prefix('!').is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// The text of a string is one token, and so cannot pass for the keyword.
fn is_constant(global: &str) -> bool {
    tokens(global).any(|token| token == "constant")
}
