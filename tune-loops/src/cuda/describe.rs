//! A variant in words.

use super::form::{Launch, Work};
use super::schedule::{MIN_COPIED, Schedule, Template};
use super::variant::Variant;
use crate::ir::Axis;

pub fn variant(variant: &Variant<'_>) -> String {
    let launches = variant.form.launches.iter().zip(&variant.schedules);
    let words: Vec<_> = launches.map(|(each, schedule)| launch(each, schedule)).collect();
    if words.is_empty() { "nothing to launch".into() } else { words.join("; then ") }
}

fn names<'a>(axes: impl IntoIterator<Item = &'a Axis>) -> String {
    axes.into_iter().map(|axis| axis.name.as_str()).collect::<Vec<_>>().join(", ")
}

fn launch(Launch { around, work, .. }: &Launch, schedule: &Schedule) -> String {
    let &Schedule { team, vector, unroll, depth, buffers, group, parts, .. } = schedule;
    let axes = match work {
        Work::Stage(stage, _) => &stage.spatial,
        Work::Teams(teams) => &teams.grid,
    };
    let mut words = Vec::from_iter((!around.is_empty()).then(|| format!("a launch for each {}", names(around))));
    let template = schedule.template(work);
    if let Template::Teams = template {
        let who = if team == 1 { "one thread".into() } else { format!("{team} threads") };
        words.push(if axes.is_empty() { who } else { format!("{who} for each {}", names(axes)) });
    } else {
        let size = |rows: i64, columns: i64| schedule.rows.map_or(columns.to_string(), |_| format!("{rows}×{columns}"));
        let rows =
            if let Template::Contraction(it) = template { it.rows.clone() } else { Vec::from_iter(schedule.rows) };
        let over = names(rows.into_iter().chain(schedule.columns).map(|position| &axes[position]));
        let block = size(schedule.block_rows(), schedule.block_columns());
        words.push(format!("blocks of {block} over {over} on {} threads", schedule.threads()));
        words.push(format!("tiles of {}", size(schedule.tile_rows, schedule.tile_columns)));
        words.extend((team > 1).then(|| format!("{team} threads to a fold")));
    }
    words.extend(match template {
        Template::Contraction(_) if buffers >= MIN_COPIED => {
            Some(format!("copied {depth} deep into {buffers} buffers"))
        }
        Template::Contraction(_) if buffers == 2 => Some(format!("staged {depth} deep in 2 buffers")),
        Template::Contraction(_) => Some(format!("staged {depth} deep")),
        Template::Tiles([_, ..]) => Some("turned in shared memory".into()),
        _ => None,
    });
    words.extend((vector > 1).then(|| format!("vectors of {vector}")));
    words.extend((unroll > 1).then(|| format!("unrolled {unroll} times")));
    words.extend((group > 1).then(|| format!("blocks in groups of {group} rows")));
    words.extend((schedule.resident > 1).then(|| format!("{} blocks resident", schedule.resident)));
    words.extend((parts > 1).then(|| format!("folds cut into {parts} parts")));
    words.join(", ")
}
