//! What recording needs to know of a lifted kernel, and the sizes of a case that was recorded.

use tune_syntax::Recorded;

use crate::LoopKernel;
use crate::expr::Op;
use crate::ir::{Hop, Parameter, ParameterId, Statement};

impl LoopKernel {
    /// Whether the harness can build its arguments from their parameters alone.
    pub fn can_be_forged(&self) -> bool {
        let is_row =
            |it: &Parameter| it.is_copied() || it.source.route.iter().any(|hop| matches!(hop, Hop::Element { .. }));
        self.region().is_none() && !self.function.parameters.iter().any(is_row)
    }

    /// Whether calls that differ in this parameter are different cases. Any other number is the program's data.
    pub fn tells_cases_apart(&self, number: ParameterId) -> bool {
        let parameter = &self.function.parameters[number];
        self.function.affects_dispatch(number) || parameter.is_flag() || parameter.source.is_tag
    }

    /// Whether its speed may depend on the values in its slices, through indices, exits or branches.
    pub fn is_steered_by_data(&self) -> bool {
        let steers = |statement: &Statement| match statement {
            Statement::Loop(axis, _) => axis.extent.has_data(),
            Statement::Leave(..) | Statement::Bind(_) => true,
            Statement::Assign(_) | Statement::Check(_) => false,
        };
        let function = &self.function;
        self.inspects()
            || !function.index_arrays.is_empty()
            || function.body.iter().any(|statement| statement.any(&steers))
            || function.live_nodes().iter().any(|node| node.reads && matches!(node.op, Op::Compare(_)))
    }

    /// The values of case `number`, if it was recorded and the harness builds it from those, not from expressions.
    pub(crate) fn recorded(&self, number: usize) -> Option<&Recorded> {
        self.syntax.attribute.cases[number].recorded.as_ref().filter(|_| self.can_be_forged())
    }

    /// The sizes that such a case gives, by parameter.
    ///
    /// A slice that only has to be long enough gets none, since the program's may be a part of a far larger buffer.
    pub fn recorded_sizes(&self, number: usize) -> Option<Vec<Option<i64>>> {
        let (recorded, function) = (self.recorded(number)?, &self.function);
        let size = |(number, parameter): (ParameterId, &Parameter)| {
            let name = parameter.name();
            let needs_own_length = || {
                !parameter.is_argument()
                    || function.indexed_by_data.contains(&number)
                    || recorded.contents.contains_key(&name)
            };
            let is_given = function.affects_dispatch(number) || (parameter.slice().is_some() && needs_own_length());
            recorded.sizes.get(&name).copied().filter(|_| is_given && parameter.raw_ends().is_none())
        };
        Some(function.parameters.entries().map(size).collect())
    }
}
