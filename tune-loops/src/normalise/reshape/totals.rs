//! Finds the totals of a nest: elements that it only adds terms to, so that those may come in any order.

use std::collections::BTreeMap;

use crate::expr::{Access, Op};
use crate::ir::{Axis, Function, Statement, declared};
use crate::normalise::Exactness;
use crate::normalise::combine::free_combination;
use crate::normalise::stage::Combine;

pub fn totals(
    axis: &Axis,
    body: &[Statement],
    exactness: Exactness,
    function: &mut Function,
) -> Vec<(Access, Combine)> {
    let (private, exprs, mut uses) = (declared(body), &mut function.exprs, BTreeMap::new());
    for statement in body {
        statement.each_assignment(&mut |loops, it| {
            let stays = loops.iter().chain([&axis]).all(|each| !it.to.index.moves_with(each.id));
            let update = exprs.rewrite(it.value, |exprs, leaf| {
                (*exprs.load(leaf)? == it.to).then(|| exprs.make(Op::Accumulator(0), &[], exprs[leaf].ty))
            });
            let combine =
                free_combination(exprs, update, 0, exactness).filter(|_| stays && !private.contains(&it.to.array));
            let own = combine.map(|combine| (it.to.clone(), combine));
            uses.entry(it.to.array).or_insert_with(Vec::new).push(own);
            exprs.loads([update]).iter().for_each(|load| uses.entry(load.array).or_insert_with(Vec::new).push(None));
        });
    }
    uses.into_values().filter(|all| all.iter().all(|one| *one == all[0])).filter_map(|mut all| all.pop()?).collect()
}
