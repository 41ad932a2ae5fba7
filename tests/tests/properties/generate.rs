//! Seeded loop nests, as source text.

use fastrand::Rng;

/// The arguments of the attribute, the function, and the items beside it.
pub struct Source {
    pub attribute: String,
    pub function: String,
    pub items: String,
}

#[derive(Clone)]
struct Loop {
    name: &'static str,
    /// An upper bound of the counter, as an expression.
    bound: String,
    range: String,
}

struct Generator {
    rng: Rng,
    float: &'static str,
    parameters: Vec<String>,
    case: Vec<String>,
    /// Whether a fused multiply-add may be written out.
    may_fuse: bool,
}

pub fn kernel(seed: u64, may_fuse: bool) -> Source {
    let mut rng = Rng::with_seed(seed);
    let float = if rng.u8(..3) == 0 { "f64" } else { "f32" };
    let mut generator = Generator { rng, float, parameters: Vec::new(), case: Vec::new(), may_fuse };
    let (body, returned) = generator.body();
    let options = generator.pick(&["", "", "", ", exact", ", parallel", ", parallel, exact", ", no_alloc"]);
    Source {
        items: String::new(),
        attribute: format!("case({}){options}", generator.case.join(", ")),
        function: format!("fn kernel({}) {returned} {{\n{body}\n}}", generator.parameters.join(", ")),
    }
}

fn nest(loops: &[Loop], body: &str) -> String {
    loops.iter().rev().fold(body.to_owned(), |body, each| format!("for {} in {} {{\n{body}\n}}", each.name, each.range))
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }

    fn parameter(&mut self, stem: &str, rust_type: &str, value: Option<String>) -> String {
        let name = format!("{stem}{}", self.parameters.len());
        self.parameters.push(format!("{name}: {rust_type}"));
        self.case.extend(value.map(|value| format!("{name} = {value}")));
        name
    }

    fn size(&mut self, values: std::ops::Range<usize>) -> String {
        let value = self.rng.usize(values);
        self.parameter("n", "usize", Some(value.to_string()))
    }

    fn scalar(&mut self) -> String {
        let value = self.pick(&["0.5", "-2.0", "1.5"]).to_owned();
        if self.rng.bool() {
            format!("({value}{})", self.float)
        } else {
            self.parameter("alpha", self.float, Some(value))
        }
    }

    fn loops(&mut self, names: &[&'static str], most: usize) -> Vec<Loop> {
        let make = |&name: &&'static str| {
            let bound =
                if self.one_in(5) { self.rng.usize(2..6).to_string() } else { self.size(most / 3 + 2..most + 3) };
            let range = match self.rng.u8(..14) {
                0 => format!("1..{bound}"),
                1 => format!("(0..{bound}).rev()"),
                2 => format!("(0..{bound}).step_by(2)"),
                3 => format!("0..={bound} - 1"),
                _ => format!("0..{bound}"),
            };
            Loop { name, bound, range }
        };
        names.iter().map(make).collect()
    }

    /// A flat index over `loops` in some layout. With `may_overlap`, two counters may share a dimension.
    fn index(&mut self, loops: &[Loop], may_overlap: bool) -> String {
        let mut dimensions: Vec<_> = loops.iter().map(|each| (each.name.to_owned(), each.bound.clone())).collect();
        if self.rng.bool() {
            self.rng.shuffle(&mut dimensions);
        }
        if may_overlap && dimensions.len() > 1 && self.one_in(3) {
            let (counter, bound) = dimensions.remove(self.rng.usize(..dimensions.len()));
            let other = self.rng.usize(..dimensions.len());
            dimensions[other] =
                (format!("{} + {counter}", dimensions[other].0), format!("{} + {bound}", dimensions[other].1));
        }
        let mut index = "0".to_owned();
        for (counter, bound) in dimensions {
            index = match self.rng.u8(..12) {
                0 => format!("({index}) * ({bound} + {}) + {counter}", self.size(0..9)),
                1 => format!("({index}) * ({bound}) + ({bound} - 1 - ({counter}))"),
                _ => format!("({index}) * ({bound}) + {counter}"),
            };
        }
        match self.rng.u8(..14) {
            0 => format!("({index}) * 2 + 1"),
            1 => format!("({index}) * {}", self.size(1..3)),
            2 => format!("{} + {index}", self.size(0..20)),
            _ => index,
        }
    }

    fn operand(&mut self, always: &[Loop], maybe: &[Loop]) -> String {
        let mut loops: Vec<_> = maybe.iter().filter(|_| self.rng.u8(..5) < 3).cloned().collect();
        loops.extend_from_slice(always);
        let index = self.index(&loops, true);
        if self.float == "f64" && self.one_in(5) {
            return format!("f64::from({}[{index}])", self.parameter("x", "&[f32]", None));
        }
        format!("{}[{index}]", self.parameter("x", &format!("&[{}]", self.float), None))
    }

    /// Each operand moves with a part of the spatial loops, as in a contraction.
    fn term(&mut self, spatial: &[Loop], reducing: &[Loop]) -> String {
        let (left, right) = spatial.split_at(self.rng.usize(..=spatial.len()).max(spatial.len().min(1)));
        let mut side = |own: &[Loop]| {
            if self.one_in(4) { self.operand(reducing, spatial) } else { self.operand(&[own, reducing].concat(), &[]) }
        };
        let (a, b) = (side(left), side(right));
        match self.rng.u8(..12) {
            0 => format!("{} * {a} * {b}", self.scalar()),
            1 => format!("({a} - {b}).powi(2)"),
            2 => format!("({a} - {b}).abs()"),
            3 => format!("{a}.max({b})"),
            4 => format!("(if {a} < {b} {{ {b} }} else {{ -{a} }})"),
            5 => format!("({a} + {b})"),
            6 => a,
            _ => format!("{a} * {b}"),
        }
    }

    fn epilogue(&mut self, value: &str, target: &str, spatial: &[Loop]) -> String {
        match self.rng.u8(..12) {
            0 => format!("{value}.max(0.0)"),
            1 => format!("{} * {value} + {} * {target}", self.scalar(), self.scalar()),
            2 => format!("{value} + {}", self.operand(&[], spatial)),
            3 => format!("{value}.abs().sqrt() / {}", self.scalar()),
            4 => format!("({value} * 0.125).tanh().clamp(-0.5, 0.75)"),
            5 if !spatial.is_empty() => format!("{value} - {} as {}", self.pick(spatial).name, self.float),
            6 if self.float == "f64" => format!("f64::from({value} as f32 * 0.3)"),
            _ => value.to_owned(),
        }
    }

    /// The first value of a fold, and the statement that updates `into`.
    fn fold(&mut self, into: &str, spatial: &[Loop], reducing: &[Loop]) -> (String, String) {
        let (float, term) = (self.float, self.term(spatial, reducing));
        let (first, update) = match self.rng.u8(..14) {
            0 => ("1.0".into(), format!("{into} *= {};", self.operand(reducing, spatial))),
            1 => (format!("{float}::INFINITY"), format!("{into} = {into}.min({term});")),
            2 => (format!("{float}::NEG_INFINITY"), format!("{into} = {float}::max({term}, {into});")),
            3 => (format!("{float}::MIN"), format!("let t = {term}; if t > {into} {{ {into} = t; }}")),
            4 => ("0.0".into(), format!("{into} -= {term};")),
            5 => ("0.0".into(), format!("{into} = {into} * 0.5 + {term};")),
            6 if self.may_fuse => ("0.0".into(), format!("{into} = {}.mul_add({term}, {into});", self.scalar())),
            _ => ("0.0".to_owned(), format!("{into} += {term};")),
        };
        (if self.one_in(4) { self.operand(&[], spatial) } else { first }, update)
    }

    fn output(&mut self, loops: &[Loop], may_overlap: bool) -> (String, String) {
        (self.parameter("out", &format!("&mut [{}]", self.float), None), self.index(loops, may_overlap))
    }

    /// The statements, and the return type with its arrow.
    fn body(&mut self) -> (String, String) {
        if self.one_in(8) {
            return (self.filter(), String::new());
        }
        let (spatial, reducing) = self.pick(&[
            (2, 1),
            (2, 1),
            (2, 1),
            (1, 1),
            (0, 1),
            (0, 2),
            (3, 1),
            (2, 2),
            (3, 2),
            (1, 3),
            (1, 0),
            (2, 0),
            (2, 0),
            (3, 0),
        ]);
        let most = [0, 700, 150, 70, 24, 13][spatial + reducing];
        let (spatial, reducing) =
            (self.loops(&["i", "j", "k"][..spatial], most), self.loops(&["p", "q", "r"][..reducing], most));
        let float = self.float;
        if spatial.is_empty() {
            let (first, update) = self.fold("sum", &[], &reducing);
            return (
                format!("let mut sum: {float} = {first};\n{}\nsum", nest(&reducing, &update)),
                format!("-> {float}"),
            );
        }
        let may_overlap = self.one_in(8);
        let (out, index) = self.output(&spatial, may_overlap);
        let body = if reducing.is_empty() {
            self.map(&out, &index, &spatial)
        } else {
            self.contraction(&format!("{out}[{index}]"), spatial, reducing)
        };
        (body, String::new())
    }

    /// A sliding window, whose loads neighbouring outputs share: long in one dimension, or constant in two.
    fn filter(&mut self) -> String {
        let slice = format!("&[{}]", self.float);
        let (x, w) = (self.parameter("x", &slice, None), self.parameter("x", &slice, None));
        let (out, n) = (self.parameter("out", &slice.replace('&', "&mut "), None), self.size(40..200));
        if self.rng.bool() {
            let taps = self.size(20..150);
            let tap = self.pick(&["p".to_owned(), format!("{taps} - 1 - p")]);
            return format!("for i in 0..{n} {{ for p in 0..{taps} {{ {out}[i] += {x}[i + {tap}] * {w}[p]; }} }}");
        }
        let (rows, taps) = (self.size(5..30), self.rng.usize(2..8));
        let term = format!("{x}[(i + p) * ({n} + {taps}) + j + q] * {w}[p * {taps} + q]");
        let sum = format!("let mut sum = 0.0; for p in 0..{taps} {{ for q in 0..{taps} {{ sum += {term}; }} }}");
        format!("for i in 0..{rows} {{ for j in 0..{n} {{ {sum} {out}[i * {n} + j] = sum; }} }}")
    }

    fn map(&mut self, out: &str, index: &str, spatial: &[Loop]) -> String {
        let (target, term) = (format!("{out}[{index}]"), self.term(spatial, &[]));
        let statement = match self.rng.u8(..9) {
            // These four read or write another iteration's element, or a neighbour of their own.
            0 => format!("{out}[{index} + 1] = 0.5 * {target} + {term};"),
            1 => format!("{target} = 0.5 * {out}[{index} + {}] + {term};", spatial[spatial.len() - 1].bound),
            2 => format!(
                "let old = {out}[2 * ({index})]; {out}[2 * ({index})] = {term}; {out}[2 * ({index}) + 1] -= old;"
            ),
            3 => format!(
                "let t = {term}; if t > 0.5 || t < -1.0 {{ {target} = t; }} else if t < 0.0 {{ {target} *= 2.0; }}"
            ),
            4 | 5 => format!("{target} = {};", self.operand(spatial, &[])),
            _ => format!("let t = {term}; {target} = {};", self.epilogue("t", &target, spatial)),
        };
        nest(spatial, &statement)
    }

    fn contraction(&mut self, target: &str, spatial: Vec<Loop>, mut reducing: Vec<Loop>) -> String {
        let float = self.float;
        if self.one_in(10) {
            reducing[0].range = format!("0..{}", spatial[0].name);
            reducing[0].bound = spatial[0].bound.clone();
        }
        let mut all = [&spatial[..], &reducing].concat();
        if !reducing[0].range.ends_with('i') {
            self.rng.shuffle(&mut all);
        }
        match self.rng.u8(..8) {
            // In place, in any loop order.
            0 | 1 => nest(&all, &self.fold(target, &spatial, &reducing).1),
            // A prologue and an epilogue in loops of their own, within the first loop.
            2 => {
                let ((first, update), last) =
                    (self.fold(target, &spatial, &reducing), self.epilogue(target, target, &spatial));
                all.retain(|each| each.name != "i");
                let passes = [
                    nest(&spatial[1..], &format!("{target} = {first};")),
                    nest(&all, &update),
                    nest(&spatial[1..], &format!("{target} = {last};")),
                ];
                nest(&spatial[..1], &passes.join("\n"))
            }
            // A sum of subtotals.
            4 | 5 if reducing.len() > 1 => {
                let subtotal = nest(&reducing[1..], &self.fold("part", &spatial, &reducing).1);
                let step = format!("let mut part: {float} = 0.0; {subtotal} {target} += part;");
                nest(&[&spatial[..], &reducing[..1]].concat(), &step)
            }
            // Two folds and two outputs.
            3 => {
                let [(first, update), (second, other)] =
                    ["sum", "other"].map(|into| self.fold(into, &spatial, &reducing));
                let ((out, index), folds) =
                    (self.output(&spatial, false), nest(&reducing, &format!("{update} {other}")));
                let start = format!("let (mut sum, mut other): ({float}, {float}) = ({first}, {second});");
                nest(&spatial, &format!("{start}\n{folds}\n{target} = sum; {out}[{index}] = other;"))
            }
            _ => {
                let ((first, update), last) =
                    (self.fold("sum", &spatial, &reducing), self.epilogue("sum", target, &spatial));
                nest(
                    &spatial,
                    &format!("let mut sum: {float} = {first};\n{}\n{target} = {last};", nest(&reducing, &update)),
                )
            }
        }
    }
}

impl Source {
    pub fn file(&self) -> String {
        format!("{}\n#[autotune({})]\n{}", self.items, self.attribute, self.function)
    }
}
