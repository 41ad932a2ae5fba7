//! Calls of known functions, and the effects that they have on memory.

use tune_loops::Scalar;

use super::known::{KnownFunction, known_function};
use super::reasons::{Lifted, unknown_function};
use super::state::{Base, LiftingPass, Value};
use crate::llvm::{Type, Typed};

impl LiftingPass<'_> {
    pub(super) fn call(&mut self, site: usize, function: &str, ty: &Type, arguments: &[Typed]) -> Lifted<Value> {
        let known = known_function(self.module, function).ok_or_else(|| unknown_function(self.module, function))?;
        self.function.calls_libm |= matches!(known, KnownFunction::Libm(_));
        let lane = arguments.first().map_or(&Type::Void, |first| first.0.lane());
        let mut lane_by_lane = |this: &mut Self, values: &[Value]| this.pure(known, lane, ty.lane(), values);
        match known {
            KnownFunction::Hint => return Ok(Value::Undefined),
            KnownFunction::Half { .. }
            | KnownFunction::Method(_)
            | KnownFunction::Libm(_)
            | KnownFunction::Intrinsic(_) => {
                return Ok(self
                    .each_lane(ty, arguments, &mut lane_by_lane)
                    .unwrap_or_else(|reason| Value::unknown(&reason)));
            }
            _ => {}
        }
        let (values, word) =
            (arguments.iter().map(|argument| self.typed(argument)).collect::<Lifted<Vec<_>>>()?, self.word());
        let size = |this: &mut Self, at: usize| {
            let size = this.number(&values[at], this.scalar(&arguments[at].0)?)?;
            this.exact(size)
        };
        let is_volatile = |this: &Self, flag: &Value| !matches!(flag, &Value::Number(flag) if this.function.exprs.integer(flag) == Some(0));
        match (known, &values[..]) {
            // Another kernel, which this one calls, offers a region.
            (KnownFunction::Marker, [_, ..]) => {}
            // Were the kernel called by way of another function, that one's meaning would be lifted.
            (KnownFunction::Marker, []) => {
                let is_direct = self.module.positions(self.at.1).len() == self.probe.depth;
                self.has_marker |= function == self.probe.marker && is_direct && self.state.conditions.is_empty();
            }
            (KnownFunction::Life { starts }, [.., Value::Pointer(pointer)]) => match pointer.base {
                Base::Stack(site) if starts => self.start_life(site),
                Base::Stack(site) => self.end_life(site),
                _ => {}
            },
            (KnownFunction::Allocate { is_zeroed }, [bytes, alignment]) => {
                let (bytes, alignment) = (self.number(bytes, word)?, self.number(alignment, word)?);
                let (start, zero) = (self.allocate(site, bytes, alignment)?, self.function.exprs.whole(0, Scalar::U8));
                if let (Value::Pointer(start), true) = (&start, is_zeroed) {
                    let bytes = self.exact(bytes)?;
                    self.fill(start, zero, &bytes)?;
                }
                return Ok(start);
            }
            (KnownFunction::Free, [memory, ..]) => {
                let is_trying = self.is_trying();
                for base in self.pointer(memory.clone())?.base.all() {
                    match *base {
                        Base::Heap(allocation) => self.allocations[allocation].lasts &= is_trying,
                        Base::Stale(_) => {}
                        _ => return Err("it frees memory that it was given; borrow that argument".into()),
                    }
                }
            }
            (KnownFunction::Copy { may_overlap }, [to, from, _, flag]) if !is_volatile(self, flag) => {
                let (to, from, bytes) = (self.pointer(to.clone())?, self.pointer(from.clone())?, size(self, 2)?);
                self.copy(&to, &from, &bytes, may_overlap)?;
            }
            (KnownFunction::Fill, [to, byte, _, flag]) if !is_volatile(self, flag) => {
                let (to, byte, bytes) = (self.pointer(to.clone())?, self.exactly(byte, Scalar::U8)?, size(self, 2)?);
                self.fill(&to, byte, &bytes)?;
            }
            (KnownFunction::Differ, [a, b, _]) => {
                let (a, b, bytes) = (self.pointer(a.clone())?, self.pointer(b.clone())?, size(self, 2)?);
                let differ = self.differ(&a, &b, &bytes)?;
                return Ok(Value::Number(self.resized(differ, self.scalar(ty)?)));
            }
            _ => return Err(unknown_function(self.module, function)),
        }
        Ok(Value::Undefined)
    }
}
