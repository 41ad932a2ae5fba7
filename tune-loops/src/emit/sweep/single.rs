//! A sweep on single numbers.

use super::super::code::{Code, emit};
use super::super::stage_code::StageCode;
use crate::normalise::Sweep;
use crate::scalar_code::Printer;

impl StageCode<'_> {
    pub(super) fn single_steps(
        &self,
        code: &mut Code,
        printer: &mut Printer<'_>,
        sweep: &Sweep,
        accumulators: &[String],
    ) {
        emit!(code, "for axis{0} in 0..extent{0} {{", self.stage.reducing[0].id);
        let old = Vec::from_iter((0..accumulators.len()).map(|fold| format!("old{fold}")));
        old.iter().zip(accumulators).for_each(|(old, name)| emit!(code, "let {old} = {name};"));
        for (index, value) in &sweep.binds {
            let value = printer.value(*value, &ToString::to_string, &old);
            emit!(code, "{}\nlet index{index} = {value};", printer.take());
        }
        let exit = sweep.exit.map(|exit| printer.value(exit, &ToString::to_string, &old));
        let next = Vec::from_iter(self.stage.updates().map(|update| printer.value(update, &ToString::to_string, &old)));
        let mut stores = Vec::new();
        for (to, value) in &sweep.stores {
            let value = printer.value(*value, &ToString::to_string, &old);
            stores.push(printer.store(to, &value, &ToString::to_string));
        }
        code.lines(&printer.take());
        exit.iter().for_each(|exit| emit!(code, "if {exit} {{ break; }}"));
        stores.iter().for_each(|store| code.line(store));
        accumulators.iter().zip(next).for_each(|(name, value)| emit!(code, "{name} = {value};"));
        code.line("}");
    }
}
