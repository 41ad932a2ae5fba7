//! A stage as plain loops on single numbers, in an order that lets the compiler vectorise them.
//!
//! That suits bytes and shorts, of which it packs far more into a register than a tile's 32-bit lanes hold.

use super::code::{Code, emit};
use super::stage_code::StageCode;
use crate::ir::AxisId;
use crate::poly::Poly;
use crate::scalar_code::Printer;

/// The outputs along the columns whose accumulators are kept together.
const STRIP: i64 = 256;

/// The counters that are not variables of their own.
type Counters = Vec<(AxisId, Poly)>;

fn locate(counters: &Counters) -> impl Fn(&Poly) -> String {
    |index| counters.iter().fold(index.clone(), |index, (axis, counter)| index.at(*axis, counter)).to_string()
}

impl StageCode<'_> {
    /// The stage within the box from `low` to `high`.
    pub(super) fn plain(&self, code: &mut Code) {
        StageCode { layout: &self.layout.rolled(self.tiling.full_shape().rolled), ..*self }.plain_nest(code);
    }

    fn plain_nest(&self, code: &mut Code) {
        let (layout, schedule, is_guarded) =
            (&self.layout, &self.layout.schedule, |array| self.stage.guards(array, self.function));
        let printer = &mut Printer::new(self.function, &is_guarded);
        printer.approximates = !self.exact && schedule.columns.is_some();
        let others: Vec<_> = (0..self.stage.spatial.len())
            .filter(|&axis| ![schedule.rows, schedule.columns].contains(&Some(axis)))
            .collect();
        others.iter().for_each(|&axis| emit!(code, "for axis{0} in low{0}..high{0} {{", self.stage.axis(axis).id));
        match self.id(schedule.rows) {
            Some(id) => {
                emit!(code, "let mut axis{id} = low{id};");
                let most = if layout.looped.is_empty() { schedule.tile_rows } else { 1 };
                for height in [most].into_iter().chain((most > 1).then_some(1)) {
                    emit!(code, "while axis{id} + {height} <= high{id} {{");
                    self.row(
                        code,
                        printer,
                        &(0..height).map(|row| vec![(id, &Poly::axis(id) + row)]).collect::<Vec<_>>(),
                    );
                    emit!(code, "axis{id} += {height};\n}}");
                }
            }
            None => self.row(code, printer, &[Vec::new()]),
        }
        others.iter().for_each(|_| code.line("}"));
    }

    /// All columns of these rows.
    fn row(&self, code: &mut Code, printer: &mut Printer<'_>, rows: &[Counters]) {
        let (columns, is_looped) = (self.id(self.layout.schedule.columns), !self.layout.looped.is_empty());
        if let Some(id) = columns
            && is_looped
            && !self.stage.has_subtotals()
            && self.stage.finished.is_none()
        {
            return self.strips(code, printer, id);
        }
        columns.iter().for_each(|id| emit!(code, "for axis{id} in low{id}..high{id} {{"));
        if is_looped {
            let accumulators: Vec<_> = (0..self.stage.folds.len()).map(|fold| format!("acc{fold}")).collect();
            self.start(code, printer, &accumulators, "let mut ");
            self.reduce(code, printer, &accumulators, "");
            self.finish(code, printer, &[(Vec::new(), accumulators)]);
        } else {
            let mut folded = |row: &Counters| {
                let first: Vec<_> =
                    self.stage.folds.iter().map(|fold| printer.value(fold.init, &locate(row), &[])).collect();
                (row.clone(), self.unrolled(printer, row, first))
            };
            let cells: Vec<_> = rows.iter().map(&mut folded).collect();
            self.finish(code, printer, &cells);
        }
        columns.iter().for_each(|_| code.line("}"));
    }

    /// The columns innermost, with their accumulators in arrays.
    fn strips(&self, code: &mut Code, printer: &mut Printer<'_>, id: AxisId) {
        emit!(
            code,
            "let mut start{id} = low{id};\nwhile start{id} < high{id} {{\nlet width = lesser({STRIP}, high{id} - start{id});"
        );
        let mut accumulators = Vec::new();
        for (number, fold) in self.stage.folds.iter().enumerate() {
            let ty = self.function.exprs[fold.update].ty.name();
            emit!(
                code,
                "let mut strip{number} = core::mem::MaybeUninit::<rt::tiles::OnLine<[{ty}; {STRIP}]>>::uninit();"
            );
            emit!(code, "let strip{number} = strip{number}.as_mut_ptr().cast::<{ty}>();");
            accumulators.push(format!("(*strip{number}.offset(column))"));
        }
        let each = format!("for column in 0..width {{\nlet axis{id} = start{id} + column;");
        code.lines(&each);
        self.start(code, printer, &accumulators, "");
        code.line("}");
        self.reduce(code, printer, &accumulators, &each);
        code.lines(&each);
        self.finish(code, printer, &[(Vec::new(), accumulators)]);
        emit!(code, "}}\nstart{id} += width;\n}}");
    }

    pub(super) fn start(&self, code: &mut Code, printer: &mut Printer<'_>, accumulators: &[String], keyword: &str) {
        let first: Vec<_> =
            self.stage.folds.iter().map(|fold| printer.value(fold.init, &ToString::to_string, &[])).collect();
        code.lines(&printer.take());
        accumulators.iter().zip(first).for_each(|(name, value)| emit!(code, "{keyword}{name} = {value};"));
    }

    /// The reducing loops, with the loop that `innermost` opens inside them.
    fn reduce(&self, code: &mut Code, printer: &mut Printer<'_>, accumulators: &[String], innermost: &str) {
        let looped: Vec<_> = self.layout.looped.iter().map(|&axis| self.stage.axis(axis).id).collect();
        // A sum of subtotals is its stage's only fold.
        let subtotal = accumulators.first().filter(|_| self.stage.has_subtotals());
        let start = |code: &mut Code| subtotal.inspect(|sum| emit!(code, "let before = {sum};\n{sum} = -0.0;"));
        let add = |code: &mut Code| subtotal.inspect(|sum| emit!(code, "{sum} += before;"));
        for id in &looped {
            start(code);
            emit!(code, "for axis{id} in 0..extent{id} {{");
        }
        self.stage.finished.iter().for_each(|&fold| emit!(code, "if {} {{ break; }}", accumulators[fold]));
        code.lines(innermost);
        start(code);
        let old: Vec<_> = (0..accumulators.len()).map(|fold| format!("old{fold}")).collect();
        old.iter().zip(accumulators).for_each(|(old, name)| emit!(code, "let {old} = {name};"));
        let next = self.unrolled(printer, &Vec::new(), old);
        code.lines(&printer.take());
        accumulators.iter().zip(next).for_each(|(name, value)| emit!(code, "{name} = {value};"));
        add(code);
        code.line(if innermost.is_empty() { "" } else { "}" });
        for _ in &looped {
            code.line("}");
            add(code);
        }
    }

    /// The accumulators after all steps of the axes that are unrolled whole.
    fn unrolled(&self, printer: &mut Printer<'_>, row: &Counters, mut accumulators: Vec<String>) -> Vec<String> {
        for step in 0..self.layout.fixed.iter().map(|&(_, extent)| extent).product() {
            let (mut counters, mut rest) = (row.clone(), step);
            for &(axis, extent) in self.layout.fixed.iter().rev() {
                counters.push((self.stage.axis(axis).id, (rest % extent).into()));
                rest /= extent;
            }
            accumulators =
                self.stage.updates().map(|update| printer.value(update, &locate(&counters), &accumulators)).collect();
        }
        accumulators
    }

    /// Computes the results of all `cells`, and then stores them.
    pub(super) fn finish(&self, code: &mut Code, printer: &mut Printer<'_>, cells: &[(Counters, Vec<String>)]) {
        let mut stores = Vec::new();
        for ((counters, accumulators), (to, value)) in
            cells.iter().flat_map(|cell| self.stage.stores.iter().map(move |store| (cell, store)))
        {
            let value = printer.value(*value, &locate(counters), accumulators);
            stores.push(printer.store(to, &value, &locate(counters)));
        }
        code.lines(&printer.take());
        stores.iter().for_each(|store| code.line(store));
    }
}
