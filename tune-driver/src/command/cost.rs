//! Reads the cost from what a `measure-command` prints.

const TIMES: [(&str, f64); 5] = [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0)];
const MAX_UNIT_CHARS: usize = 16;

#[derive(Debug, PartialEq)]
pub(super) struct Cost {
    pub value: f64,
    /// `None` for a time, which is in seconds.
    pub unit: Option<String>,
}

impl Cost {
    /// That of the last line which has one, if it is positive.
    pub fn read(output: &str) -> Option<Self> {
        output.lines().rev().find_map(Self::of_line).filter(|cost| cost.value.is_finite() && cost.value > 0.0)
    }

    /// A unit other than a time counts only after `cost:`, since programs also print lines such as `3 passed`.
    fn of_line(line: &str) -> Option<Self> {
        let line = line.trim_start_matches('\u{feff}').trim();
        let labelled = line.split_at_checked(4).filter(|(label, _)| label.eq_ignore_ascii_case("cost"));
        let line = labelled.map_or(line, |(_, rest)| rest.trim_start_matches([':', '=', ' ']));
        let number = line.trim_end_matches(|letter: char| letter.is_alphabetic() || "/%".contains(letter));
        let (value, unit) = (number.trim().parse::<f64>().ok().or_else(|| line.parse().ok())?, &line[number.len()..]);
        match TIMES.iter().find(|(name, _)| unit.eq_ignore_ascii_case(name)) {
            Some((_, factor)) => Some(Self { value: value * factor, unit: None }),
            None if labelled.is_none() && !unit.is_empty() && value.is_finite() => None,
            None => Some(Self { value, unit: Some(unit.chars().take(MAX_UNIT_CHARS).collect()) }),
        }
    }
}

#[test]
fn the_cost_is_the_last_line_that_is_a_number() {
    let cost = |unit: Option<&str>| Some(Cost { value: 1500.0, unit: unit.map(str::to_owned) });
    for output in ["Cost = 1500 s", "\u{feff}1500000ms", "1.5e9 µs"] {
        assert_eq!(Cost::read(output), cost(None), "{output}");
    }
    for output in ["1500", "9\n  1500 \r\nFinished in 3s\n3 passed", "cost: 1.5e3"] {
        assert_eq!(Cost::read(output), cost(Some("")), "{output}");
    }
    assert_eq!(["cost: 1500 mJ", "COST=1500cycles/B"].map(Cost::read), [cost(Some("mJ")), cost(Some("cycles/B"))]);
    for output in ["", "done", "5\n0", "-3", "5\nNaN", "inf", "1,5", "3 apples"] {
        assert_eq!(Cost::read(output), None, "{output}");
    }
}
