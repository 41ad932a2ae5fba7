//! Finds the first valid points in the order written, by halving regions and dropping those that cannot hold one.

use syn::Error;

use super::evaluate::Bounds::Between;
use super::term::{Op, Point, Region, Term, only};
use super::{Constraint, Constraints, Scope, named};

/// The most regions looked at for one group of constraints. The macro does this in every build.
const MAX_STEPS: usize = 400_000;
/// The most points that are each the default for some arguments. Each is a copy of the body.
const MAX_DEFAULTS: usize = 64;

impl Constraints {
    /// Each point that is the first valid one for some call.
    pub fn defaults(&self) -> syn::Result<Vec<Point>> {
        let mut points = vec![vec![0; self.everything.len()]];
        for (knobs, group) in self.groups() {
            let firsts = self.firsts(knobs, &group)?;
            if firsts.is_empty() {
                let is_empty =
                    |one: &&&Constraint| self.firsts(one.knobs, &[one]).is_ok_and(|firsts| firsts.is_empty());
                let culprits = group.iter().find(is_empty).map_or(&group[..], std::slice::from_ref);
                let message =
                    format!("no configuration meets {}; loosen it or add values", named(culprits.iter().copied()));
                return Err(Error::new_spanned(&culprits[0].written, message));
            }
            // Other knobs are at position zero in both, and only one group has several firsts.
            let join = |a: &Point, b: &Point| a.iter().zip(b).map(|(a, b)| a + b).collect();
            points = points.iter().flat_map(|point| firsts.iter().map(move |first| join(point, first))).collect();
        }
        Ok(points)
    }

    /// Sets of constraints that share no knob, and so are solved apart. All that read arguments are in one.
    fn groups(&self) -> Vec<(u64, Vec<&Constraint>)> {
        let mut groups: Vec<(u64, Vec<&Constraint>)> = Vec::new();
        for constraint in &self.list {
            let is_linked = |(knobs, group): &mut (u64, Vec<&Constraint>)| {
                *knobs & constraint.knobs != 0
                    || (constraint.reads_arguments && group.iter().any(|it| it.reads_arguments))
            };
            let linked: Vec<_> = groups.extract_if(.., is_linked).collect();
            let knobs = linked.iter().fold(constraint.knobs, |all, (knobs, _)| all | knobs);
            groups.push((knobs, linked.into_iter().flat_map(|(_, group)| group).chain([constraint]).collect()));
        }
        groups
    }

    fn firsts(&self, knobs: u64, group: &[&Constraint]) -> syn::Result<Vec<Point>> {
        let refuse = |message: String| Err(Error::new_spanned(&group[0].written, message));
        let start =
            self.everything.iter().enumerate().map(|(knob, &all)| if knobs >> knob & 1 == 1 { all } else { (0, 0) });
        let (mut open, mut found): (Vec<Region>, Vec<Point>) = (vec![start.collect()], Vec::new());
        for _ in 0..MAX_STEPS {
            let Some(mut region) = open.pop() else { return Ok(found) };
            let scope = Scope::any_call(&region);
            let is_shadowed_by = |earlier: &Point| {
                let earlier = only(earlier);
                group.iter().all(|it| implies(&it.term, scope, Scope::any_call(&earlier)))
            };
            if group.iter().any(|it| scope.truth(&it.term) == Some(false)) || found.iter().any(is_shadowed_by) {
                continue;
            }
            if let Some(knob) = region.iter().position(|(first, last)| first < last) {
                let (mut later, middle) = (region.clone(), region[knob].0.midpoint(region[knob].1));
                (region[knob].1, later[knob].0) = (middle, middle + 1);
                open.extend([later, region]);
            } else if found.len() < MAX_DEFAULTS {
                found.push(region.iter().map(|&(position, _)| position).collect());
            } else {
                let (names, remedy) =
                    (named(group.iter().copied()), "list first the values that suit the most arguments");
                return refuse(format!(
                    "{names} makes more than {MAX_DEFAULTS} configurations the default for some call; {remedy}"
                ));
            }
        }
        let names = named(group.iter().copied());
        refuse(format!(
            "no configuration was found to meet {names} within the limit of {MAX_STEPS} steps; list a valid one first"
        ))
    }
}

/// Whether the term has one value in both scopes, whatever the arguments are.
fn is_same(term: &Term, later: Scope<'_>, earlier: Scope<'_>) -> bool {
    let knobs = term.knobs();
    (0..later.region.len()).all(|knob| knobs >> knob & 1 == 0 || later.region[knob] == earlier.region[knob])
}

/// Whether every call that passes `test` somewhere in `later` passes it at `earlier` too. False if unsure.
fn implies(test: &Term, later: Scope<'_>, earlier: Scope<'_>) -> bool {
    if is_same(test, later, earlier) || earlier.truth(test) == Some(true) || later.truth(test) == Some(false) {
        return true;
    }
    let Term::Binary(op, sides) = test else { return false };
    match (op, &**sides) {
        (Op::And | Op::Or, sides) => sides.iter().all(|side| implies(side, later, earlier)),
        (Op::Less | Op::AtMost, [small, large]) => {
            is_at_most(small, earlier, later) && is_at_most(large, later, earlier)
        }
        (Op::Equal, [Term::Binary(Op::Remainder, parts), zero]) => {
            let divides = match (earlier.bounds(&parts[1]), later.bounds(&parts[1])) {
                (Between(factor, same), Between(low, high)) => {
                    factor == same && low == high && low.checked_rem(factor) == Some(0)
                }
                _ => false,
            };
            let is_zero = |scope: Scope<'_>| scope.bounds(zero) == Between(0, 0);
            divides && is_zero(later) && is_zero(earlier) && is_same(&parts[0], later, earlier)
        }
        _ => false,
    }
}

/// Whether the term in `low` is never above the term in `high`, for the same arguments. False if unsure.
fn is_at_most(term: &Term, low: Scope<'_>, high: Scope<'_>) -> bool {
    let is_natural = |term: &Term| [low, high].iter().all(|scope| matches!(scope.bounds(term), Between(0.., _)));
    if is_same(term, low, high)
        || matches!((low.bounds(term), high.bounds(term)), (Between(_, a), Between(b, _)) if a <= b)
    {
        return true;
    }
    let Term::Binary(op, sides) = term else { return false };
    let [left, right] = &**sides;
    match op {
        Op::Add | Op::Min | Op::Max => is_at_most(left, low, high) && is_at_most(right, low, high),
        Op::Subtract => is_at_most(left, low, high) && is_at_most(right, high, low),
        Op::Multiply if sides.iter().all(is_natural) => is_at_most(left, low, high) && is_at_most(right, low, high),
        Op::Divide if is_natural(left) && [low, high].iter().all(|it| matches!(it.bounds(right), Between(1.., _))) => {
            is_at_most(left, low, high) && is_at_most(right, high, low)
        }
        _ => false,
    }
}
