//! A schedule in words.

use super::{Layout, Level, Store, Variant};
use crate::ir::Function;
use crate::normalise::{FUSED, Stage};

/// Such as `avx2: 6 i × 16 j tiles with vectors along j; blocks of 256 j, 256 p; b packed`.
pub fn describe(variant: &Variant<'_>) -> String {
    let (program, layouts) = (&variant.form.program, variant.layouts().unwrap_or_default());
    let mut words: Vec<_> = layouts
        .iter()
        .zip(&program.stages)
        .filter_map(|(layout, stage)| of_stage(layout, stage, &program.function))
        .collect();
    words.extend(words.is_empty().then(|| "plain loops".to_owned()));
    let form = if program.name == FUSED { String::new() } else { format!(", {}", program.name) };
    format!("{}{form}: {}", variant.form.level(variant.isa).name(), words.join(". Then "))
}

fn of_stage(layout: &Layout<'_>, stage: &Stage, function: &Function) -> Option<String> {
    let schedule = &layout.schedule;
    let name = |axis: usize| stage.axis(axis).name.as_str();
    let sized = |size: i64, axis: Option<usize>| axis.filter(|_| size > 0).map(|axis| format!("{size} {}", name(axis)));

    if stage.sweep.is_some() {
        schedule.vector?;
        let aligned = if schedule.store == Store::Aligned { "; aligned" } else { "" };
        let prefetching = if schedule.prefetch > 0 { "; prefetching" } else { "" };
        return Some(format!(
            "{} in order, {} × {} at a time{aligned}{prefetching}",
            name(0),
            schedule.unroll,
            layout.lanes
        ));
    }
    if let (None, Some(columns)) = (schedule.vector, schedule.columns) {
        let rows = sized(schedule.tile_rows, schedule.rows).map_or(String::new(), |rows| format!("; {rows} at a time"));
        return Some(format!("plain loops with vectors along {}{rows}", name(columns)));
    }
    let along = schedule.vector.filter(|_| layout.rules.reduces_lanes(schedule));
    let tile = [
        sized(schedule.tile_rows, schedule.rows),
        sized(layout.width(), schedule.columns),
        sized(layout.lanes * schedule.unroll, along),
    ];
    let tile: Vec<_> = tile.into_iter().flatten().collect();
    let mut parts = vec![format!("{} tiles with vectors along {}", tile.join(" × "), name(schedule.vector?))];

    let depth: Vec<_> = stage.reducing.iter().map(|axis| axis.name.as_str()).collect();
    let block = |level: Level| match level {
        Level::Rows => sized(layout.block_rows, schedule.rows),
        Level::Columns => sized(layout.block_columns, schedule.columns),
        Level::Depth => (schedule.block_depth > 0).then(|| format!("{} {}", schedule.block_depth, depth.join("*"))),
    };
    let blocks: Vec<_> = layout.levels.into_iter().filter_map(block).collect();
    if !blocks.is_empty() {
        parts.push(format!("blocks of {}", blocks.join(", ")));
    }

    let mut packed: Vec<_> = layout.packed.iter().map(|it| function.array_name(it.operand.access.array)).collect();
    packed.dedup();
    if !packed.is_empty() {
        parts.push(format!("{} packed", packed.join(" and ")));
    }
    if let Some(panels) = layout.rules.panels.as_ref().filter(|_| schedule.panel > 0) {
        let names = Vec::from_iter(panels.matrices.iter().map(|matrix| function.parameters[matrix.parameter].name()));
        parts.push(format!("{} prepared in panels of {}", names.join(" and "), schedule.panel));
    }
    if schedule.unroll > 1 && along.is_none() {
        parts.push(format!("unrolled {} times", schedule.unroll));
    }
    if schedule.prefetch > 0 || schedule.prefetch_output || schedule.prefetch_packed {
        parts.push("prefetching".to_owned());
    }
    if schedule.shuffle_loads {
        parts.push("shuffled loads".to_owned());
    }
    if schedule.spread_rows {
        parts.push("rows far apart".to_owned());
    }
    parts.extend(match schedule.store {
        Store::Plain => None,
        Store::Aligned => Some("aligned stores".to_owned()),
        Store::Streamed => Some("streamed stores".to_owned()),
    });
    parts.extend(schedule.split.map(|axis| format!("threads across {}", name(axis))));
    Some(parts.join("; "))
}
