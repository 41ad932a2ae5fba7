//! What the user calls things: loops, variables and functions. Names steer no result, but records and messages hold them.

use super::state::LiftingPass;
use crate::llvm::Node;

/// What a loop is called if no variable names it.
const UNNAMED_LOOP: &str = "i";

impl<'a> LiftingPass<'a> {
    /// The user's variables that get a value in `blocks`, in that order.
    fn variables(&self, blocks: impl Iterator<Item = usize>) -> Vec<(u32, Node<'a>)> {
        let ids = blocks.flat_map(|block| &self.code.blocks[block].variables);
        let nodes = ids.filter_map(|record| Some((record.variable, self.module.node(record.variable)?)));
        nodes.filter(|(_, node)| self.module.own_file(node).is_some()).collect()
    }

    /// All variables of the function or the closure in which `location` stands.
    fn declared_around(&self, location: &Node<'_>) -> Vec<Node<'a>> {
        let function = self.module.subprogram_of(location).and_then(|function| self.module.node(function));
        self.module
            .nodes(function.and_then(|function| function.reference("retainedNodes")))
            .into_iter()
            .map(|(_, node)| node)
            .collect()
    }

    /// The first name in the pattern of a `for`, or else the first argument of a closure that gets each item.
    pub(super) fn loop_name(&self, header: usize, test: usize) -> String {
        let is_own = |block: &usize| self.flow.innermost(*block) == Some(header);
        let mut blocks: Vec<_> = self.flow.blocks_of(header).iter().copied().filter(is_own).collect();
        blocks.sort_by_key(|&block| self.flow.rank[block]);
        let variables = self.variables(blocks.into_iter());
        let parent = |node: &Node<'_>| self.module.node(self.module.scope(node)?);
        let Some(location) = self.module.own_location(self.code.blocks[test].location) else {
            return UNNAMED_LOOP.into();
        };

        let (declared, scope) = (self.declared_around(&location), self.module.scope(&location));
        if declared.iter().any(|node| node.text("name") == "iter" && self.module.scope(node) == scope) {
            let is_in_pattern = |node: &&Node<'_>| {
                parent(node).is_some_and(|own| self.module.scope(&own) == scope)
                    && node.number("line") <= location.number("line")
            };
            return declared.iter().find(is_in_pattern).map_or("_".into(), |node| node.text("name"));
        }
        let closure_of = |node: &Node<'_>| {
            let mut scopes =
                std::iter::successors(node.reference("scope"), |&scope| self.module.node(scope)?.reference("scope"))
                    .take(3);
            scopes.find(|&scope| {
                self.module
                    .node(scope)
                    .is_some_and(|scope| scope.text("name").trim_start_matches('{').starts_with("closure"))
            })
        };
        let Some(closure) = variables.iter().find_map(|(_, node)| {
            closure_of(node).filter(|&closure| Some(closure) != self.module.subprogram_of(&location))
        }) else {
            return UNNAMED_LOOP.into();
        };
        let all = self.module.nodes(self.module.node(closure).and_then(|closure| closure.reference("retainedNodes")));
        let is_fold = all.iter().any(|(_, node)| node.number("arg") == Some(3));
        let is_item = |node: &Node<'_>| match node.number("arg") {
            Some(position) => position == 2 + i128::from(is_fold),
            None => node.reference("scope") != Some(closure),
        };
        let mut names = all.iter().filter(|(_, node)| is_item(node)).map(|(_, node)| node.text("name"));
        names.find(|name| !name.is_empty()).unwrap_or(UNNAMED_LOOP.into())
    }

    /// The user's name for the SSA value `value`.
    fn value_name(&self, value: usize) -> Option<String> {
        let records =
            self.code.blocks.iter().flat_map(|block| &block.variables).filter(|record| record.value == Some(value));
        let mut nodes = records.filter_map(|record| self.module.node(record.variable));
        nodes
            .find(|node| self.module.own_file(node).is_some() && node.text("name") != "iter")
            .map(|node| node.text("name"))
    }

    pub(super) fn variable_name(&self, header: usize, slot: usize) -> String {
        let phi = self.code.blocks[header].phis.get(slot);
        phi.and_then(|phi| self.value_name(phi.result)).unwrap_or("a total".into())
    }

    pub(super) fn allocation_name(&self, site: usize) -> String {
        let declared = || {
            let location = self.module.own_location(self.at.1)?;
            let is_here =
                |node: &Node<'_>| node.number("arg").is_none() && node.number("line") == location.number("line");
            self.declared_around(&location).into_iter().find(is_here).map(|node| node.text("name"))
        };
        self.value_name(site).or_else(declared).unwrap_or("a vector".into())
    }
}
