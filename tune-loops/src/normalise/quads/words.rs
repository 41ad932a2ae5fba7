//! Loads of four bytes at once, and the shifts and masks that make a quad of fields out of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::fields::{Field, Source};
use super::unroll::is_byte;
use crate::expr::{Access, Expr, Exprs, Op};
use crate::ir::{Function, Guard, Storage};
use crate::normalise::Stage;
use crate::scalar::Scalar;

const WORD: Scalar = Scalar::U32;
/// So many shifts of one word cost more than the multiplication that does them all.
const MIN_SPREAD_SHIFTS: usize = 3;

/// For each load of a byte that is part of a quad, that quad's load and the byte's place in it.
pub struct Words(HashMap<Expr, (Expr, u32)>);

impl Words {
    pub fn new(stage: &Stage, function: &mut Function) -> Self {
        let mut runs = BTreeMap::<_, BTreeMap<i64, Expr>>::new();
        for expr in function.exprs.reachable(stage.updates()) {
            for access in table_arguments(expr, function).into_iter().chain(function.exprs.load(expr).cloned()) {
                let (offset, array) = (access.index.constant_term(), &function.arrays[access.array]);
                if is_byte(&access, function) && array.guard != Guard::Always && !stage.writes(access.array) {
                    let (origin, ty) = ((access.array, &access.index + -offset), array.element);
                    runs.entry(origin).or_default().insert(offset, function.exprs.make(Op::Load(access), &[], ty));
                }
            }
        }
        let mut places = HashMap::new();
        for ((array, origin), mut loads) in runs {
            while let Some((&first, _)) = loads.first_key_value() {
                // Only bytes that the body reads are known to exist and to hold values.
                if !(first..first + 4).all(|offset| loads.contains_key(&offset)) {
                    loads.remove(&first);
                    continue;
                }
                let view = Access { array: function.view(array, Storage::Quads(array)), index: &origin + first };
                let quad = function.exprs.make(Op::Load(view), &[], WORD);
                places.extend((0..4).filter_map(|byte| Some((loads.remove(&(first + byte))?, (quad, byte as u32)))));
            }
        }
        Self(places)
    }

    /// The word that holds a bit, and the bit's position there.
    pub fn locate(&self, Source { load, position }: Source, exprs: &mut Exprs) -> (Expr, u32) {
        match self.0.get(&load) {
            Some(&(quad, byte)) => (quad, 8 * byte + position),
            None => (exprs.make(Op::Cast, &[load], WORD), position),
        }
    }

    /// The value of `load`, from its quad if it has one.
    pub fn byte(&self, load: Expr, exprs: &mut Exprs) -> Expr {
        let Some(&(quad, byte)) = self.0.get(&load) else { return load };
        let lowest = shifted(quad, -8 * byte as i32, exprs);
        exprs.make(Op::Cast, &[lowest], exprs[load].ty)
    }

    /// The quad of these fields' bytes, with zero for each `None`. They have the same table.
    pub fn quad(&self, fields: [Option<&Field>; 4], exprs: &mut Exprs) -> Expr {
        // For each word, the distances that its bits move, each with where those bits arrive.
        let (mut moves, mut inverted) = (BTreeMap::<Expr, BTreeMap<i32, u32>>::new(), 0);
        for (field, lane) in fields.iter().zip(0..) {
            for (&bit, to) in field.iter().flat_map(|field| &field.bits).zip(8 * lane..) {
                let Some((source, is_inverted)) = bit else { continue };
                let (word, from) = self.locate(source, exprs);
                *moves.entry(word).or_default().entry(to - from as i32).or_default() |= 1 << to;
                inverted |= u32::from(is_inverted) << to;
            }
        }
        let mut parts = Vec::new();
        for (word, moves) in moves {
            match spread(word, &moves, exprs) {
                Some(part) => parts.push(part),
                None => parts.extend(moves.iter().map(|(&by, &mask)| masked(shifted(word, by, exprs), mask, exprs))),
            }
        }
        let joined = parts.into_iter().reduce(|all, part| exprs.make(Op::Or, &[all, part], WORD));
        let joined = joined.expect("a field has a bit");
        let quad = if inverted == 0 { joined } else { with(Op::Xor, joined, inverted, exprs) };
        match fields.iter().flatten().find_map(|field| field.table) {
            Some(table) => {
                let entries = exprs.make(Op::LookUp(u128::from_le_bytes(table)), &[quad], WORD);
                masked(entries, u32::from_le_bytes(fields.map(|field| field.map_or(0, |_| 255))), exprs)
            }
            None => quad,
        }
    }
}

/// The elements from which the index of `expr` is computed, if it is a load.
fn table_arguments(expr: Expr, function: &Function) -> BTreeSet<Access> {
    let (exprs, mut found) = (&function.exprs, BTreeSet::new());
    for data in exprs.load(expr).into_iter().flat_map(|load| load.index.symbols()).filter_map(|symbol| symbol.data()) {
        let leaves = exprs.reachable([function.data[&*data.code]]);
        let leaves = leaves.into_iter().filter(|&leaf| exprs.position(leaf).is_some()).zip(&data.arguments);
        found
            .extend(leaves.filter_map(|(leaf, at)| Some(Access { array: exprs.load(leaf)?.array, index: at.clone() })));
    }
    found
}

fn with(op: Op, word: Expr, constant: u32, exprs: &mut Exprs) -> Expr {
    let constant = exprs.whole(constant.into(), WORD);
    exprs.make(op, &[word, constant], WORD)
}

/// To the left, or for a negative distance to the right.
fn shifted(word: Expr, by: i32, exprs: &mut Exprs) -> Expr {
    if by == 0 { word } else { with(if by > 0 { Op::Shl } else { Op::Shr }, word, by.unsigned_abs(), exprs) }
}

fn masked(word: Expr, mask: u32, exprs: &mut Exprs) -> Expr {
    if mask == u32::MAX { word } else { with(Op::And, word, mask, exprs) }
}

/// All `moves` by one multiplication, if the bits that it copies elsewhere never carry into those that are kept.
fn spread(word: Expr, moves: &BTreeMap<i32, u32>, exprs: &mut Exprs) -> Option<Expr> {
    let shift = |bits: u32, by: i32| if by < 0 { bits >> -by } else { bits << by };
    let (from, to) = moves.iter().fold((0, 0), |(from, to), (&by, &mask)| (from | shift(mask, -by), to | mask));
    let (lowest, picked) = (from.trailing_zeros() as i32, from >> from.trailing_zeros());
    let factor =
        moves.keys().try_fold(0, |factor, &by| Some(factor | 1u32.checked_shl((by + lowest).try_into().ok()?)?))?;
    let is_right = |bits: u32| {
        let wanted = moves.iter().fold(0, |all, (&by, &mask)| all | shift(bits << lowest, by) & mask);
        bits.wrapping_mul(factor) & to == wanted
    };
    if moves.len() < MIN_SPREAD_SHIFTS || picked > 255 || !(0..=picked).all(|bits| is_right(bits & picked)) {
        return None;
    }
    let bits = masked(shifted(word, -lowest, exprs), picked, exprs);
    Some(masked(with(Op::Mul, bits, factor, exprs), to, exprs))
}
