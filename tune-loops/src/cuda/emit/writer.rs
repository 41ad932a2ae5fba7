//! The body of one `__global__` function: indices, values and stores, for several points at once.
//!
//! Templates only choose the points. Accesses that turn out to be neighbours become vectors here, and what that takes
//! of addresses and strides is left for the host to test.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::cuda::text::{literal, operation, spell};
use crate::emit::code::{Code, emit};
use crate::expr::{Access, Expr, Op};
use crate::ir::{ArrayId, Axis, AxisId, Function, ParameterId, Storage};
use crate::normalise::Stage;
use crate::poly::{Compound, Data, Poly, Symbol};
use crate::scalar::Scalar;

const VECTOR_BYTES: i64 = 16;

/// The counters that differ from the variables of their names.
pub type Point = Vec<(AxisId, Poly)>;

pub fn at(index: &Poly, point: &Point) -> Poly {
    index.substitute(&|symbol| point.iter().find(|(id, _)| *symbol == Symbol::Axis(*id)).map(|it| it.1.clone()))
}

/// Each of `points` with each of `counters` for `axis`.
pub fn spread(points: &[Point], axis: &Axis, counters: &[Poly]) -> Vec<Point> {
    let with = |point: &Point, counter: &Poly| [&point[..], &[(axis.id, counter.clone())]].concat();
    points.iter().flat_map(|point| counters.iter().map(move |counter| with(point, counter))).collect()
}

/// How many pieces of `size` cover `extent`.
pub fn pieces(extent: &Poly, size: i64) -> Poly {
    (&extent.positive() + (size - 1)).quotient(&size.into())
}

pub fn points_of<'a>(axes: impl IntoIterator<Item = &'a Axis>) -> Poly {
    axes.into_iter().fold(1.into(), |product, axis| &product * &axis.extent.positive())
}

/// What a function's vectors need.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Aligned {
    /// The address of this argument is a multiple of so many bytes.
    Address(ParameterId, i64),
    Multiple(Poly, i64),
}

pub struct Writer<'a> {
    pub function: &'a Function,
    pub code: Code,
    /// Those of the stage at hand, by their sums.
    fused_products: BTreeMap<Expr, Expr>,
    /// The most elements in a vector.
    pub vector: i64,
    pub aligned: BTreeSet<Aligned>,
    /// The arrays whose indices the stage at hand must check.
    guarded: BTreeSet<ArrayId>,
    /// The arrays of which each thread or each team has its own. Nothing is known of where they start.
    pub private: BTreeSet<ArrayId>,
    /// Values that the template has at hand, whatever the point.
    pub given: HashMap<Expr, String>,
    /// Loads that it has put in shared memory, each with the array and the index there.
    pub turned: HashMap<Expr, (String, Poly)>,
    /// Pointers that it keeps at these elements.
    pub cursors: BTreeMap<Access, String>,
    /// What the statements since the last store or brace have loaded and computed.
    loaded: BTreeMap<Access, String>,
    computed: HashMap<String, String>,
    names: usize,
}

impl<'a> Writer<'a> {
    pub fn new(function: &'a Function, vector: i64) -> Self {
        let (code, aligned, guarded, private, given, turned, cursors, loaded, computed, names) = Default::default();
        Self {
            function,
            code,
            fused_products: BTreeMap::new(),
            vector,
            aligned,
            guarded,
            private,
            given,
            turned,
            cursors,
            loaded,
            computed,
            names,
        }
    }

    pub fn enter(&mut self, stage: &Stage) {
        let arrays = stage.accesses(&self.function.exprs).into_iter().map(|access| access.array);
        self.guarded = arrays.filter(|&array| stage.guards(array, self.function)).collect();
        self.fused_products = stage.fused_products(&self.function.exprs);
    }

    /// Adds statements after which no earlier value is used again.
    pub fn lines(&mut self, text: impl AsRef<str>) {
        self.loaded.clear();
        self.computed.clear();
        self.code.lines(text.as_ref());
    }

    pub fn name(&mut self, word: &str) -> String {
        self.names += 1;
        format!("{word}{}", self.names)
    }

    /// A new variable for an index, which is never negative.
    pub fn local(&mut self, word: &'static str) -> Poly {
        self.names += 1;
        Symbol::Local(word, self.names).into()
    }

    pub fn define(&mut self, word: &'static str, value: impl AsRef<str>) -> Poly {
        let local = self.local(word);
        emit!(self.code, "const i64 {local} = {};", value.as_ref());
        local
    }

    /// Opens a loop.
    pub fn repeat(&mut self, counter: &Poly, start: &Poly, end: &Poly, step: i64) {
        let (start, end) = (self.index(start), self.index(end));
        self.lines(format!("for (i64 {counter} = {start}; {counter} < {end}; {counter} += {step}) {{"));
    }

    /// Defines the counters of `axes` from the number of a point, which is of the type `ty`. The last is the fastest.
    pub fn count_out(&mut self, number: &str, ty: &str, axes: &[(Poly, Poly)]) {
        let rest = self.name("rest");
        emit!(self.code, "{ty} {rest} = {number};");
        for (position, (counter, extent)) in axes.iter().enumerate().rev() {
            match (position, self.index(extent)) {
                (0, _) => emit!(self.code, "const i64 {counter} = {rest};"),
                (_, extent) => {
                    emit!(self.code, "const i64 {counter} = {rest} % {ty}({extent});\n{rest} /= {ty}({extent});")
                }
            }
        }
    }

    pub fn index(&self, value: &Poly) -> String {
        spell(value, &|symbol| self.symbol(symbol))
    }

    /// A number of the body, which may wrap. Indices stay signed, since that lets the compiler step them.
    fn wrapping(&self, value: &Poly) -> String {
        spell(value, &|symbol| format!("u64({})", self.symbol(symbol)))
    }

    fn symbol(&self, symbol: &Symbol) -> String {
        match symbol.compound() {
            None => symbol.to_string(),
            Some(Compound::Positive(value)) => format!("rs::positive({})", self.index(value)),
            Some(Compound::Quotient(a, b)) => format!("rs::quotient({}, {})", self.index(a), self.index(b)),
            Some(Compound::Remainder(a, b)) => format!("rs::remainder({}, {})", self.index(a), self.index(b)),
            Some(Compound::Product(a, b)) => format!("rs::mul<i64>({}, {})", self.index(a), self.index(b)),
            Some(Compound::Data(data)) => self.data(data),
        }
    }

    fn data(&self, data: &Data) -> String {
        let (exprs, root) = (&self.function.exprs, self.function.data[&*data.code]);
        let mut inner = Self::new(self.function, 1);
        (inner.names, inner.guarded) = (self.names, exprs.loads([root]).iter().map(|load| load.array).collect());
        let leaves = exprs.reachable([root]).into_iter().filter(|&expr| exprs.position(expr).is_some());
        for (leaf, position) in leaves.zip(&data.arguments) {
            let name = inner.leaf(leaf, position.clone());
            inner.given.insert(leaf, name);
        }
        let value = inner.value(root, &Point::new(), &[]);
        format!("([&] {{ {}return {value}; }}())", inner.code.finish_on_one_line())
    }

    pub fn bind(&mut self, ty: Scalar, value: String) -> String {
        let declaration = format!("{} {value}", ty.name());
        if let Some(name) = self.computed.get(&declaration) {
            return name.clone();
        }
        let name = self.name("v");
        emit!(self.code, "const {} {name} = {value};", ty.name());
        self.computed.insert(declaration, name.clone());
        name
    }

    pub fn element(&self, Access { array, index }: &Access) -> String {
        let offset = index.constant_term();
        match self.cursors.get(&Access { array: *array, index: index + -offset }) {
            Some(cursor) => format!("{cursor}[{offset}]"),
            None => format!("array{}[{}]", self.function.root(*array), self.index(index)),
        }
    }

    /// The test that keeps an access in bounds, if it needs one.
    fn guard(&self, Access { array, index }: &Access) -> Option<String> {
        let length = &self.function.arrays[*array].length;
        self.guarded.contains(array).then(|| format!("rs::within({}, {})", self.index(index), self.index(length)))
    }

    fn leaf(&mut self, expr: Expr, position: Poly) -> String {
        let node = &self.function.exprs[expr];
        let value = match &node.op {
            Op::Load(Access { array, .. }) => {
                let access = Access { array: *array, index: position };
                match (self.loaded.get(&access), self.guard(&access)) {
                    (Some(loaded), _) => loaded.clone(),
                    (_, Some(guard)) => format!("{guard} ? {} : 0", self.element(&access)),
                    _ => self.element(&access),
                }
            }
            Op::Holds(_) => format!("0 <= {}", self.index(&position)),
            _ => self.wrapping(&position),
        };
        self.bind(node.ty, value)
    }

    /// The name of the value of `root` at `point`.
    pub fn value(&mut self, root: Expr, point: &Point, accumulators: &[String]) -> String {
        self.value_among(root, point, accumulators, &mut self.given.clone())
    }

    fn value_among(
        &mut self,
        expr: Expr,
        point: &Point,
        folds: &[String],
        known: &mut HashMap<Expr, String>,
    ) -> String {
        let exprs = &self.function.exprs;
        let node = &exprs[expr];
        let name = match (known.get(&expr), exprs.position(expr), &node.op) {
            (Some(name), ..) => return name.clone(),
            _ if self.turned.contains_key(&expr) => {
                let (array, index) = &self.turned[&expr];
                self.bind(node.ty, format!("{array}[u32({})]", self.index(&at(index, point))))
            }
            (_, Some(position), _) => self.leaf(expr, at(position, point)),
            (.., Op::Constant(bits)) => literal(node.ty, *bits),
            (.., Op::Parameter(number)) => format!("scalar{number}"),
            (.., Op::Accumulator(fold)) => folds[*fold].clone(),
            _ if self.fused_products.contains_key(&expr) => {
                let product = self.fused_products[&expr];
                let is_last = product == node.operands[1];
                let operands =
                    [exprs[product].operands[0], exprs[product].operands[1], node.operands[usize::from(!is_last)]];
                let [a, b, term] = operands.map(|operand| self.value_among(operand, point, folds, known));
                let text = match (&node.op, is_last) {
                    (Op::Sub, true) => format!("fma(-{a}, {b}, {term})"),
                    (Op::Sub, false) => format!("fma({a}, {b}, -{term})"),
                    _ => format!("fma({a}, {b}, {term})"),
                };
                self.bind(node.ty, text)
            }
            _ => {
                let operands: Vec<_> =
                    node.operands.iter().map(|&it| self.value_among(it, point, folds, known)).collect();
                self.bind(node.ty, operation(exprs, expr, &operands))
            }
        };
        known.insert(expr, name.clone());
        name
    }

    /// Notes that the function may run only where `value` is a multiple of `width`.
    pub fn demand_multiple(&mut self, value: &Poly, width: i64) {
        if value.terms().any(|(_, by)| by % width != 0) {
            self.aligned.insert(Aligned::Multiple(value.clone(), width));
        }
    }

    /// Whether `start` can be the first of `width` elements of a vector. If so, what that takes is noted.
    pub fn align(&mut self, start: &Access, width: i64) -> bool {
        let (root, mut factors) = (self.function.root(start.array), BTreeMap::<Vec<Symbol>, Poly>::new());
        let moves = |symbol: &Symbol| {
            symbol.any(&|it| matches!(it, Symbol::Axis(_) | Symbol::Local(..)) || it.data().is_some())
        };
        for (symbols, by) in start.index.terms() {
            let (moving, fixed) = symbols.iter().cloned().partition(moves);
            let factor = factors.entry(moving).or_default();
            *factor = &*factor + &Poly::collect([(fixed, by.rem_euclid(width))]);
        }
        factors.retain(|_, factor| !factor.is_zero());
        // A test such as that of `n + 1` would fail for the round sizes that vectors are for.
        let is_likely = factors.values().all(|factor| factor.constant_term() == 0);
        let array = &self.function.arrays[root];
        let is_unplaced = self.private.contains(&root) || matches!(array.storage, Storage::Table(_));
        if !is_likely || is_unplaced || self.guarded.contains(&start.array) {
            return false;
        }
        factors.values().for_each(|factor| self.demand_multiple(factor, width));
        if let Storage::Input(argument) = array.storage {
            self.aligned.insert(Aligned::Address(argument, width * array.element.bytes()));
        }
        true
    }

    /// The whole vectors among `accesses`, each with its type.
    fn vectors(&mut self, accesses: &BTreeSet<Access>) -> Vec<(String, Vec<Access>)> {
        let (mut vectors, mut taken) = (Vec::new(), BTreeSet::new());
        for width in [16, 8, 4, 2].into_iter().filter(|&width| width <= self.vector).collect::<Vec<_>>() {
            for start in accesses {
                let element = self.function.arrays[start.array].element;
                if width * element.bytes() > VECTOR_BYTES || start.index.constant_term() % width != 0 {
                    continue;
                }
                let run: Vec<_> = (0..width).map(|lane| Access { index: &start.index + lane, ..*start }).collect();
                if run.iter().all(|it| accesses.contains(it) && !taken.contains(it)) && self.align(start, width) {
                    taken.extend(run.clone());
                    vectors.push((format!("rs::Pack<{}, {width}>", element.stored()), run));
                }
            }
        }
        vectors
    }

    /// Loads the vectors that `roots` need at `points`.
    pub fn load(&mut self, roots: impl IntoIterator<Item = Expr>, points: &[Point]) {
        let loads = self.function.exprs.loads(roots);
        let placed = |point| loads.iter().map(move |load| Access { array: load.array, index: at(&load.index, point) });
        for (ty, run) in self.vectors(&points.iter().flat_map(placed).collect()) {
            let name = self.name("pack");
            emit!(self.code, "const {ty} {name} = *(const {ty} *)&{};", self.element(&run[0]));
            self.loaded
                .extend(run.into_iter().enumerate().map(|(lane, access)| (access, format!("{name}.at[{lane}]"))));
        }
    }

    /// Stores named values, in order unless `are_apart` says that no two of an array are for one element.
    pub fn store(&mut self, mut values: Vec<(Access, String)>, are_apart: &dyn Fn(ArrayId) -> bool) {
        let free = values.iter().map(|(access, _)| access.clone()).filter(|access| are_apart(access.array));
        for (ty, run) in self.vectors(&free.collect()) {
            let mut take = |access: &Access| {
                values.remove(values.iter().position(|known| known.0 == *access).expect("it is one of them")).1
            };
            let lanes = run.iter().map(&mut take).collect::<Vec<_>>().join(", ");
            self.lines(format!("rs::store(&{}, {ty}{{{{{lanes}}}}});", self.element(&run[0])));
        }
        for (access, value) in values {
            let guard = self.guard(&access).map(|guard| format!("if ({guard}) ")).unwrap_or_default();
            self.lines(format!("{guard}{} = {value};", self.element(&access)));
        }
    }
}
