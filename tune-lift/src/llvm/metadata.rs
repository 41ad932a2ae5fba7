//! What the debug information says of scopes, files and places in the source.

use tune_loops::ir::Position;

use super::module::Module;
use super::node::{Node, reference};
use super::tokens::Tokens;

/// The longest chain of scopes or of inlined calls that is followed.
const MAX_CHAIN: usize = 256;
const MAX_CALLERS: usize = 24;

impl<'a> Module<'a> {
    /// The nodes of a tuple such as `!{!1, !2}`.
    pub fn nodes(&self, id: Option<u32>) -> Vec<(u32, Node<'a>)> {
        let mut tokens = Tokens::new(id.and_then(|id| self.metadata.get(&id)).unwrap_or(&""));
        let ids = std::iter::from_fn(|| tokens.take()).filter_map(reference);
        ids.filter_map(|id| Some((id, self.node(id)?))).collect()
    }

    /// The file of a scope or a variable, unless it is one of another workspace or of the standard library.
    pub fn own_file(&self, node: &Node<'_>) -> Option<String> {
        let file = self.node(node.reference("file")?)?;
        let name = file.text("filename").replace('\\', "/");
        let is_standard = |library| name.contains(&format!("library/{library}/"));
        (file.text("directory") == self.folder && !["core", "alloc", "std", "stdarch"].into_iter().any(is_standard))
            .then_some(name)
    }

    /// Whether the module defines `function`, and nothing shows it to be another crate's.
    pub fn is_own(&self, function: &str) -> bool {
        let Some(header) = self.functions.get(function).and_then(|source| source.lines().next()) else { return false };
        let subprogram = header.rsplit_once("!dbg ").and_then(|(_, rest)| reference(rest.split(' ').next()?));
        subprogram.and_then(|id| self.node(id)).is_none_or(|node| self.own_file(&node).is_some())
    }

    /// A location, then that of each call which was inlined to put it there. One in a library is `None`.
    pub fn positions(&self, location: Option<u32>) -> Vec<Option<Position>> {
        let position = |location: Node<'_>| {
            let file = self.own_file(&self.node(location.reference("scope")?)?)?;
            Some(Position { file, line: location.number("line")?.try_into().ok()? })
        };
        self.calls(location).map(position).collect()
    }

    /// The innermost place in the user's code that led to `location`.
    pub fn own_position(&self, location: Option<u32>) -> Option<Position> {
        self.positions(location).into_iter().flatten().find(|position| position.line > 0)
    }

    /// The innermost location in the user's code that led to `location`.
    pub fn own_location(&self, location: Option<u32>) -> Option<Node<'a>> {
        let is_own = |location: &Node<'_>| {
            location.reference("scope").and_then(|scope| self.own_file(&self.node(scope)?)).is_some()
        };
        self.calls(location).find(is_own)
    }

    fn calls(&self, location: Option<u32>) -> impl Iterator<Item = Node<'a>> {
        let outer = |inner: &Node<'_>| self.node(inner.reference("inlinedAt")?);
        std::iter::successors(location.and_then(|id| self.node(id)), outer).take(MAX_CHAIN)
    }

    /// The function in which `location` stands, and then the nearest few into which that was inlined.
    pub fn callers(&self, location: Option<u32>) -> impl Iterator<Item = Node<'a>> {
        self.calls(location).take(MAX_CALLERS).map_while(|location| self.node(self.subprogram_of(&location)?))
    }

    /// The block or the function around `node`. A node that only tells two copies of a block apart is passed over.
    pub fn scope(&self, node: &Node<'_>) -> Option<u32> {
        let scopes = std::iter::successors(node.reference("scope"), |&scope| self.node(scope)?.reference("scope"));
        scopes.take(MAX_CHAIN).find(|&scope| self.node(scope).is_some_and(|scope| scope.kind != "DILexicalBlockFile"))
    }

    /// The function or the closure in which a location stands.
    pub fn subprogram_of(&self, location: &Node<'_>) -> Option<u32> {
        let scopes = std::iter::successors(location.reference("scope"), |&scope| self.node(scope)?.reference("scope"));
        scopes.take(MAX_CHAIN).find(|&scope| self.node(scope).is_some_and(|scope| scope.kind == "DISubprogram"))
    }

    /// The path of the module that declares a type, such as `alloc::vec`.
    pub fn namespace(&self, node: &Node<'_>) -> String {
        let outer = |node: &Node<'_>| self.node(node.reference("scope")?);
        let mut names: Vec<_> =
            std::iter::successors(outer(node), outer).take(MAX_CHAIN).map(|scope| scope.text("name")).collect();
        names.reverse();
        names.join("::")
    }
}
