//! Seeded kernels whose loops keep their order or work on narrow numbers, as source text.
//!
//! Integers wrap. Floats are `exact`, or so damped that the order of a sum hardly shows.

use fastrand::Rng;

use crate::generate::Source;

const TYPES: [&str; 12] = ["u8", "u8", "i8", "u16", "i16", "u32", "i32", "i32", "i64", "f32", "f32", "f64"];

struct Generator {
    rng: Rng,
    /// The type of `a`, `b`, `x`, `y`, `d` and the variables.
    of: &'static str,
    /// Whether floats may be summed in another order.
    is_relaxed: bool,
}

pub fn kernel(seed: u64) -> Source {
    let mut rng = Rng::with_seed(seed);
    let mut this = Generator { of: TYPES[rng.usize(..TYPES.len())], is_relaxed: false, rng };
    let (body, options) = match seed % 16 {
        0..7 => (this.sweep(), "exact"),
        7 | 8 => (this.wavefront(), "exact"),
        9 => (this.repeated_stencil(), "exact"),
        10 | 11 => (this.pixels(), "exact"),
        12 => (this.divergent(), "exact"),
        13 => (this.total(), "parallel"),
        14 if seed % 32 == 14 => (this.histogram(), "exact"),
        14 => (this.copy(), "exact"),
        _ => (this.floats(), if this.is_relaxed { "relaxed" } else { "" }),
    };
    let (of, zero) = (this.of, this.number(0));
    let (n, m, d) = (this.rng.usize(70..200), this.rng.usize(17..50), this.number(7));
    let function = format!(
        "fn kernel(n: usize, m: usize, d: {of}, x: &[{of}], y: &[{of}], s: &[u8], t: &[u8], \
         a: &mut [{of}], b: &mut [{of}], out: &mut [u8]) -> ({of}, {of}, usize) {{\n\
         let (mut p, mut q, mut k) = ({zero}, d, 0usize);\n{body}\n(p, q, k)\n}}"
    );
    Source { attribute: format!("case(n = {n}, m = {m}, d = {d}), {options}"), function, items: String::new() }
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn is_float(&self) -> bool {
        self.of.starts_with('f')
    }

    fn number(&self, value: u8) -> String {
        format!("{value}{}", self.of)
    }

    /// Joins two values.
    fn join(&mut self, left: &str, right: &str) -> String {
        let (of, three) = (self.of, self.number(3));
        match self.rng.u8(..10) {
            0..3 => format!("({left} + {right})"),
            3 => format!("({left} - {right})"),
            4 => format!("({left} * {three} / {} + {right})", self.number(4)),
            5 => format!("(if {left} < {right} {{ {left} }} else {{ {right} }})"),
            6 if !self.is_float() => format!("{left}.{}({right})", self.pick(&["min", "max"])),
            7 if !self.is_float() => format!("({left} {} {right})", self.pick(&["^", "|", "&", "*"])),
            8 if !self.is_float() => format!("{left}.saturating_{}({right})", self.pick(&["add", "sub"])),
            9 if !self.is_float() => format!("({left}.abs_diff({right}) as {of})"),
            _ => format!("({right} - {left})"),
        }
    }

    /// An element near `i`, which is at least 20.
    fn near(&mut self, arrays: &[&str]) -> String {
        let offset = self.pick(&["", "", "", "", " + 1", " + 1", " - 1", " + 2", " - 3", " + 9", " - 8", " - 17"]);
        format!("{}[i{offset}]", self.pick(arrays))
    }

    /// A value of one turn, made of `arrays` and `variables`.
    fn value(&mut self, arrays: &[&str], variables: &[&str], depth: u8) -> String {
        if depth > 0 {
            let (left, right) = (self.value(arrays, variables, depth - 1), self.value(arrays, variables, 0));
            return self.join(&left, &right);
        }
        match self.rng.u8(..16) {
            0..4 => self.pick(variables).into(),
            4 => format!("(i as {})", self.of),
            5 => format!("(s[i] as {})", self.of),
            6 => format!("y[usize::from(t[i]){}]", self.pick(&["", " & 15", " >> 3"])),
            7 if !self.is_float() => format!("(x[i] {} d.max(1))", self.pick(&["/", "%"])),
            _ => self.near(arrays),
        }
    }

    fn test(&mut self, arrays: &[&str]) -> String {
        match self.rng.u8(..4) {
            0 => format!("s[i] {} {}", self.pick(&["<", ">"]), self.pick(&[3, 100, 250])),
            _ => format!("{} {} {}", self.near(arrays), self.pick(&["<", ">", ">=", "!="]), self.near(&["y"])),
        }
    }

    fn statement(&mut self, arrays: &[&str], variable: &str) -> String {
        let (depth, variables) = (self.rng.u8(..3), self.pick(&[&["d"][..], &["d", "p"], &["p", "q"]]));
        let (value, fresh, test) =
            (self.value(arrays, variables, depth), self.value(arrays, &["d"], depth), self.test(arrays));
        match self.rng.u8(..20) {
            0..6 => format!("{} = {value};", self.near(&["a", "b"])),
            6 => format!("if {test} {{ {} = {value}; }}", self.near(&["a", "b"])),
            7 => format!("if {test} {{ a[i] = {value}; }} else {{ b[i] = {fresh}; }}"),
            8 => format!("{variable} = {fresh};"),
            9 => format!("(q, p) = (p, {fresh});"),
            10 => format!("if {test} {{ {variable} = {fresh}; }}"),
            11 => format!("{variable} += {fresh};"),
            12 => format!("if {test} {{ {variable} += {fresh}; }} else {{ {variable} -= d; }}"),
            13 | 14 => format!("{variable} = {}; b[i] = {variable};", self.join(variable, &fresh)),
            15 => format!("let v = {fresh}; if v > {variable} || v != v {{ {variable} = v; }}"),
            16 => format!("if {test} {{ k = i; }}"),
            17 => format!("let v = {fresh}; if v {} {variable} {{ {variable} = v; k = i; }}", self.pick(&["<", ">="])),
            18 => format!("if s[i] == {} {{ {} }}", self.pick(&[0, 77]), self.pick(&["break;", "return (p, q, i);"])),
            _ => format!("if {test} && t[i] < 9 {{ k = i; break; }}"),
        }
    }

    /// One loop of a few statements, which read what their neighbours write.
    fn sweep(&mut self) -> String {
        let arrays = self.pick(&[&["x", "y"][..], &["x", "y", "a"], &["x", "a", "b"]]);
        let statement = |number: u8| self.statement(arrays, ["p", "q"][usize::from(number % 2)]);
        let mut statements = Vec::from_iter((0..1 + (arrays.len() as u8)).map(statement));
        statements.truncate(self.rng.usize(1..5));
        if self.rng.u8(..6) == 0 {
            statements.retain(|statement| !statement.contains("k = ") && !statement.contains("b[i"));
            let (test, value) = (self.test(&["x"]), self.value(&["x", "y"], &["d"], 1));
            statements.push(match self.rng.u8(..4) {
                0 => format!("if {test} {{ a[i] = b[k]; k += 1; }}"),
                1 => format!("if {test} {{ b[k] = {value}; out[k] = i as u8; k += 1; }}"),
                _ => format!("if {test} {{ b[k] = {value}; k += 1; }}"),
            });
        }
        let body = statements.join("\n");
        match self.rng.u8(..10) {
            0 | 1 => format!("for i in (20..n + 20).rev() {{\n{body}\n}}"),
            2 => format!("for j in 0..n / 2 {{\nlet i = 2 * j + 20;\n{body}\nlet i = i + 1;\n{body}\n}}"),
            3 => format!("for r in 0..m / 8 {{ for j in 0..n {{\nlet i = r * n + j + 20;\n{body}\n}} }}"),
            4 => format!("let mut j = n; for i in 20..n + 20 {{\n{body}\nout[i] = s[j] ^ t[i]; j = i;\n}}"),
            _ => format!("for i in 20..n + 20 {{\n{body}\n}}"),
        }
    }

    /// A table whose cells depend on their neighbours, kept whole, as two rows, or as one.
    fn wavefront(&mut self) -> String {
        let (of, one) = (self.of, self.number(1));
        let cost = self.pick(&["(((s[i] & 3) != (t[j] & 3)) as u8", "(x[i * n + j]", "(y[j]", "((j & 7)"]);
        let (cost, layout) = (format!("{cost} as {of})"), self.rng.u8(..4));
        let mut neighbours = match layout {
            0 => vec!["b[j - 1]", "a[j]", "a[j - 1]"],
            1 => vec!["a[j - 1]", "up", "corner"],
            _ => vec!["a[at - 1]", "a[at - w]", "a[at - w - 1]", "a[at - w + 1]", "a[at + 1]", "a[at + w]", "a[at]"],
        };
        let mut value = self.join(neighbours.remove(0), &cost);
        for neighbour in neighbours {
            value = match self.rng.u8(..4) {
                0 => value,
                1 if !self.is_float() => format!("{value}.{}({neighbour} + {one})", self.pick(&["min", "max"])),
                _ => format!("{{ let v = {value}; {} }}", self.join("v", neighbour)),
            };
        }
        let best = self.pick(&["", "", "if v > p { p = v; }"]);
        let step = |before: &str, after: &str| format!("for j in 1..=n {{ {before} let v = {value}; {after} {best} }}");
        let row = match layout {
            0 => format!("b[0] = i as {of}; {} a[..=n].copy_from_slice(&b[..=n]);", step("", "b[j] = v;")),
            1 => format!("let mut corner = a[0]; a[0] = d; {}", step("let up = a[j];", "a[j] = v; corner = up;")),
            _ => step("let w = n + 2; let at = i * w + j;", "a[at] = v;"),
        };
        format!("for i in 1..=m {{ {row} }}")
    }

    /// Sweeps from `a` to `b` and back, several times.
    fn repeated_stencil(&mut self) -> String {
        let reach = self.rng.usize(1..3);
        let mut sweep = |from: &str, to: &str| {
            let mut value = format!("{from}[at]");
            for _ in 0..self.rng.u8(1..5) {
                let [rows, columns] = [(); 2].map(|()| self.rng.usize(..=2 * reach));
                let neighbour = format!("{from}[at + {rows} * n + {columns} - {reach} * n - {reach}]");
                value = format!("{{ let v = {value}; {} }}", self.join("v", &neighbour));
            }
            format!(
                "for i in {reach}..m.saturating_sub({reach}) {{ for j in {reach}..n.saturating_sub({reach}) {{ \
                 let at = i * n + j; {to}[at] = {value}; }} }}"
            )
        };
        let (there, back) = (sweep("a", "b"), sweep("b", "a"));
        let back = self.pick(&[&back, &back, "a[..m * n].copy_from_slice(&b[..m * n]);"]);
        format!("for _ in 0..{} {{\n{there}\n{back}\n}}", self.pick(&["3", "11", "m / 2"]))
    }

    /// Widens bytes, works on them, and narrows the result.
    fn pixels(&mut self) -> String {
        let (wide, channels) = (self.pick(&["u16", "u32", "i32", "i32"]), self.pick(&[1, 1, 2, 3, 4]));
        let mut byte = || {
            let (array, channel) = (self.pick(&["s", "t"]), self.rng.usize(..channels + 1));
            format!("({array}[{channels} * i + {channel}] as {wide})")
        };
        let [u, v, w] = [(); 3].map(|()| byte());
        let value = match self.rng.u8(..9) {
            0 => format!("({u} + {v} + 1) >> 1"),
            1 => format!("({u} + {v}).min(255)"),
            2 => format!("({u} * {v} + {w} * (255 - {v}) + 127) / 255"),
            3 => format!("({u} * 77 + {v} * 150 + {w} * 29) >> 8"),
            4 => format!("(({u} as i32 * 3 - {v} as i32 * 2).clamp(0, 255)) as {wide}"),
            5 => format!("{u}.abs_diff({v}) as {wide}"),
            6 => format!("({u} != {v}) as {wide}"),
            7 => format!("(({u} as f32 * 2.5 - {v} as f32) as {}) as {wide}", self.pick(&["u8", "i8", "i16"])),
            _ => format!("t[({u} {}) as usize] as {wide}", self.pick(&["", "& 15", ">> 2"])),
        };
        let statement = match self.rng.u8(..6) {
            0 | 1 => format!("k += ({value}) as usize;"),
            2 => format!("for c in 0..{channels} {{ out[{channels} * i + c] = ({value}) as u8 ^ c as u8; }}"),
            3 => format!("a[i] = ({value}) as {};", self.of),
            _ => format!("out[i] = ({value}) as u8;"),
        };
        format!("for i in 0..n * m {{ {statement} }}")
    }

    /// An inner loop that takes another number of turns for each element.
    fn divergent(&mut self) -> String {
        let (step, test) = (self.join("v", "y[i]"), self.pick(&["v > x[i]", "v < d", "u & 7 == 0", "u < 9"]));
        let turn = format!("v = {step}; u = u * 5 / 8; turns += 1;");
        let inner = match self.rng.u8(..4) {
            0 => format!("while u != 0 {{ {turn} }}"),
            1 => format!("while turns < m as u32 && !({test}) {{ {turn} }}"),
            2 => format!("for _ in 0..m {{ {turn} if {test} {{ break; }} }}"),
            _ => format!("loop {{ if {test} {{ out[i] = 1; break; }} {turn} if u == 0 {{ break; }} }}"),
        };
        let keep = self.pick(&["a[i] = v; b[i] = turns as _;", "k += turns as usize;", "if turns > 2 { a[i] = v; }"]);
        format!("for i in 0..n {{ let (mut v, mut u, mut turns) = (x[i], s[i] as u32, 0u32); {inner} {keep} }}")
    }

    /// Reductions to one value, which threads share.
    fn total(&mut self) -> String {
        let term = self.pick(&["x[i]", "x[i] * y[i]", "x[i] - y[i + 1]"]);
        let fold = self.pick(&["p += v;", "p += v; q = q.max(v);", "q = q.min(v);", "k += usize::from(s[i] > t[i]);"]);
        let header = self.pick(&["for i in 0..n * m {", "for r in 0..m { for j in 0..n { let i = r * (n + 1) + j;"]);
        format!("{header} let v = {term}; {fold} {}", "}".repeat(header.matches('{').count()))
    }

    fn histogram(&mut self) -> String {
        self.of = self.pick(&["u8", "u16", "u32", "i64"]);
        let bin = self.pick(&["s[i]", "s[i] & 7", "s[i] / 2 + t[i] / 2"]);
        let term = self.pick(&["1", "x[i]", "if t[i] > 99 { d } else { 0 }"]);
        format!("let a = &mut a[..256]; for i in 0..n * m {{ a[usize::from({bin})] += {term}; }}")
    }

    /// A transposition or a stencil, whose loads may be made by shuffles.
    fn copy(&mut self) -> String {
        self.of = self.pick(&["u32", "f32", "f64"]);
        let value = self.pick(&["x[j * m + i]", "x[j * m + i] + y[at]", "x[at] - x[at + 1] + x[at + 3]"]);
        format!("for i in 0..m {{ for j in 0..n {{ let at = i * n + j; a[at] = {value}; }} }}")
    }

    /// Vector functions, and recurrences whose rounding may change.
    fn floats(&mut self) -> String {
        (self.of, self.is_relaxed) = (self.pick(&["f32", "f64"]), self.rng.bool());
        let value = self.pick(&[
            "x[i]",
            "(x[i].abs() + 0.5).powf(y[i].clamp(-2.0, 2.0))",
            "(x[i].abs() + 1.5).log2()",
            "x[i].min(2.0).exp2()",
            "x[i].atan2(y[i].abs() + 0.5)",
        ]);
        let statement = self.pick(&[
            "a[i] = v;",
            "p = p * 0.5 + v; a[i] = p;",
            "p += v.abs(); a[i] = p;",
            "a[i + 1] = a[i] * 0.25 + v;",
            "q += v; a[i] = a[i + 1] + v; q += y[i];",
        ]);
        format!("for i in 0..n {{ let v = {value}; {statement} }}")
    }
}
