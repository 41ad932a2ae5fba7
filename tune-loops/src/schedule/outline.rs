//! A schedule as loops that a person can read.

use super::{Layout, Level, Side, Variant};
use crate::ir::Function;
use crate::normalise::{Program, Stage, Step};

pub fn outline(variant: &Variant<'_>) -> String {
    let (program, mut text) = (&variant.form.program, String::new());
    of_steps(&program.steps, program, &variant.layouts().unwrap_or_default(), 0, &mut text);
    text
}

fn of_steps(steps: &[Step], program: &Program, layouts: &[Layout<'_>], depth: usize, text: &mut String) {
    for step in steps {
        let lines = match step {
            Step::Stage(number) => layouts
                .get(*number)
                .map(|it| of_stage(it, &program.stages[*number], &program.function))
                .unwrap_or_default(),
            Step::Loop(axis, ..) if axis.name.is_empty() => vec!["if the sizes call for this version".to_owned()],
            Step::Loop(axis, ..) if axis.is_branch() => vec!["if this branch is taken".to_owned()],
            Step::Loop(axis, _, shared) => {
                vec![format!("for {}{}", axis.name, if shared.is_some() { ", among threads" } else { "" })]
            }
            Step::Leave(..) => vec!["perhaps leave".to_owned()],
            Step::Bind(_) => Vec::new(),
        };
        text.extend(lines.iter().enumerate().map(|(inner, line)| format!("{}{line}\n", "  ".repeat(depth + inner))));
        if let Step::Loop(axis, body, _) = step {
            // A branch starts with its test and its exit, which its own line tells of.
            let exit = body.iter().position(|step| axis.is_branch() && matches!(step, Step::Leave(..)));
            of_steps(&body[exit.map_or(0, |at| at + 1)..], program, layouts, depth + 1, text);
        }
    }
}

/// One line for each loop, outermost first, and last the tile.
fn of_stage(layout: &Layout<'_>, stage: &Stage, function: &Function) -> Vec<String> {
    let schedule = &layout.schedule;
    let name = |axis: usize| stage.axis(axis).name.as_str();
    let whole = |&axis: &usize| format!("for {}", name(axis));
    let stepped = |axis: Option<usize>, what: &str, size: i64| {
        axis.filter(|_| size > 0).map(|axis| format!("for {what} of {size} {}", name(axis)))
    };
    let depth = layout.looped.iter().map(|&axis| name(axis)).collect::<Vec<_>>().join(", ");

    let mut lines = Vec::from_iter(schedule.split.map(|axis| format!("for each thread's share of {}", name(axis))));
    lines.extend(layout.outer.iter().map(whole));
    for level in layout.levels {
        let block = match level {
            Level::Rows => stepped(schedule.rows, "blocks", layout.block_rows),
            Level::Columns => stepped(schedule.columns, "blocks", layout.block_columns),
            Level::Depth => (layout.block_depth > 0).then(|| format!("for blocks of {} {depth}", layout.block_depth)),
        };
        let packed = layout.packed.iter().filter(|packed| packed.level == level);
        let packed: Vec<_> = packed.map(|packed| function.array_name(packed.operand.access.array)).collect();
        let packing = if packed.is_empty() { String::new() } else { format!(": pack {}", packed.join(" and ")) };
        lines.extend(block.map(|block| block + &packing).or((!packed.is_empty()).then(|| format!("once{packing}"))));
    }
    lines.extend(layout.inner.iter().map(whole));
    let tiled = |axis: Option<usize>, size: i64| {
        if size == 1 { axis.as_ref().map(whole) } else { stepped(axis, "tiles", size) }
    };
    let mut tiles = [tiled(schedule.rows, schedule.tile_rows), tiled(schedule.columns, layout.width())];
    if schedule.inner_tile == Side::Rows {
        tiles.reverse();
    }
    lines.extend(tiles.into_iter().flatten());
    lines.extend(layout.looped.iter().map(whole));
    if let Some(last) = lines.last_mut()
        && schedule.unroll > 1
    {
        *last += &format!(", unrolled {} times", schedule.unroll);
    }
    lines.extend(layout.fixed.iter().map(|&(axis, _)| format!("for {}, unrolled whole", name(axis))));

    let mut outputs: Vec<_> = stage.all_stores().map(|(access, _)| function.array_name(access.array)).collect();
    outputs.dedup();
    let vectors = schedule.vector.map_or(String::new(), |axis| {
        let count = schedule.tile_rows * schedule.tile_columns;
        format!(" in {count} × {} lanes along {}", layout.lanes, name(axis))
    });
    lines.push(format!("compute {}{vectors}", outputs.join(" and ")));
    lines
}
