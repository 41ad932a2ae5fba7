//! Vector loads and stores, for every type and layout of element.

use super::values::{Address, Lanes, Values};
use crate::expr::Access;
use crate::machine::Isa;
use crate::scalar::Scalar;
use crate::schedule::is_channel;

impl Values<'_> {
    /// Rust that gives a vector from `each`, which is Rust for the lane `lane0` as a value of `ty`.
    pub fn lane_by_lane(&self, each: &str, ty: Scalar, lanes: &Lanes, varies: bool) -> String {
        let (v, last) =
            (lanes.rust_type(), lanes.count.map_or("lane".into(), |count| format!("lesser(lane, {count} - 1)")));
        let (prefix, value) = match ty {
            Scalar::F32 | Scalar::F64 => ("", format!("({each}) as {}", self.lane.name())),
            Scalar::Bool => ("int_", format!("-(({each}) as i64)")),
            _ => ("int_", format!("({each}) as i64")),
        };
        if varies && lanes.axis.is_some() {
            format!("{v}::{prefix}from_fn(|lane| {{ let lane0 = {last}; {value} }})")
        } else {
            format!("{v}::{prefix}splat({{ let lane0 = 0isize; {value} }})")
        }
    }

    /// Rust for one lane of `vector`, as a value of `ty`.
    pub fn lane_of(vector: &str, ty: Scalar, lanes: &Lanes) -> String {
        let v = lanes.rust_type();
        match ty {
            Scalar::F32 | Scalar::F64 => format!("({v}::lane({vector}, lane0) as {})", ty.name()),
            Scalar::Bool => format!("({v}::int_lane({vector}, lane0) != 0)"),
            _ => format!("({v}::int_lane({vector}, lane0) as {})", ty.name()),
        }
    }

    pub fn load(&mut self, address: &Address, lanes: &Lanes) -> String {
        let Address { base, element, stride, .. } = address;
        let one = |index: &crate::poly::Poly| match &address.length {
            Some(length) => format!("rt::tiles::load_within({base}, {index}, {length})"),
            None => format!("*{base}.offset({index})"),
        };
        let index = address.of_lane();
        let (each, ty) = match (address.run, element) {
            (4, _) => (format!("rt::tiles::quad({base}.offset({index}))"), Scalar::U32),
            (2, _) => (format!("{} as u16 as i32 | ({} as i32) << 16", one(&index), one(&(&index + 1))), Scalar::I32),
            (_, Scalar::Bool) => (format!("{} != 0", one(&index)), *element),
            _ => (one(&index), *element),
        };
        let lanes = &Lanes { count: lanes.count.filter(|_| !address.is_padded), ..*lanes };
        if let Some(channel) = self.channel(address, lanes) {
            return self.bind(channel);
        }
        let slow = self.lane_by_lane(&each, ty, lanes, address.gather_index.is_some() || !stride.is_zero());
        let load = match (self.whole_load(address, lanes), &address.length) {
            (Some(fast), None) => fast,
            (Some(fast), Some(length)) if !stride.is_zero() => {
                let span = format!("({} - 1) * {stride} + {}", lanes.count.unwrap_or("V::LANES"), address.run - 1);
                format!("if rt::tiles::spans({}, {span}, {length}) {{ {fast} }} else {{ {slow} }}", address.index)
            }
            _ => slow,
        };
        if self.prefetch > 0 && stride.constant() == Some(address.run) && address.gather_index.is_none() {
            self.prefetch(address, self.prefetch);
        }
        self.bind(load)
    }

    /// Rust for one channel of interleaved bytes or shorts. All channels pick theirs from one load.
    fn channel(&mut self, address: &Address, lanes: &Lanes) -> Option<String> {
        let (Address { base, index, element, .. }, length) = (address, address.readable.as_ref()?);
        let (stride, size) = (address.stride.constant()?, element.bytes());
        if address.run > 1
            || address.gather_index.is_some()
            || lanes.axis.is_none()
            || !is_channel(*element, stride, self.lane)
        {
            return None;
        }
        let offset = index.constant_term().rem_euclid(stride);
        let whole = self.bind(format!("V::load_within({base}, {}, {length})", index + -offset));
        Some(self.narrowed("V", &format!("V::pick::<{}, {}>({whole})", stride * size, offset * size), *element))
    }

    /// Rust that loads all lanes at once, if there is a way.
    fn whole_load(&mut self, address: &Address, lanes: &Lanes) -> Option<String> {
        let Address { element, stride, run, .. } = address;
        if address.gather_index.is_some() {
            return None;
        }
        if *element == Scalar::Bool {
            let bytes = self.whole_load(&Address { element: Scalar::U8, ..address.clone() }, lanes)?;
            return Some(format!("{0}::int_less({0}::int_splat(0), {bytes})", lanes.rust_type()));
        }
        if stride.constant() == Some(-1) && lanes.count.is_none() && *run == 1 {
            return Some(format!("V::reverse({})", self.whole_load(&self.reversed(address), lanes)?));
        }
        let (v, at, fills_lane) =
            (lanes.rust_type(), self.pointer(&address.base, &address.index), element.bytes() == self.lane.bytes());
        let is_short_pair = *run == 2 && self.lane == Scalar::F32;
        Some(match (stride.constant(), lanes.count, element.is_float()) {
            (Some(2), None, _) if is_short_pair => format!("{v}::load_pairs({at})"),
            (Some(2), Some(count), _) if is_short_pair => format!("{v}::load_pairs_part({at}, {count})"),
            (Some(0), ..) if *run == 4 => format!("{v}::splat_quad({at})"),
            (Some(4), None, _) if *run == 4 => format!("{v}::load_quads({at})"),
            (Some(4), Some(count), _) if *run == 4 => format!("{v}::load_quads_part({at}, {count})"),
            (_, count, _) if *run == 4 => format!("V::gather_quads({at}, {stride}, {})", count.unwrap_or("V::LANES")),
            _ if *run == 2 => return None,
            (Some(0), ..) if fills_lane => format!("{v}::splat_at({at})"),
            (Some(1), None, _) if fills_lane => format!("{v}::load({at})"),
            (Some(1), Some(count), _) if fills_lane => format!("{v}::load_part({at}, {count})"),
            (Some(stride @ 2..=4), None, _)
                if fills_lane && address.is_dense && matches!(self.isa, Isa::Avx2 | Isa::Avx512) =>
            {
                format!("{v}::load_every::<{stride}, _>({at})")
            }
            (None, None, _) if fills_lane => format!("{v}::load_strided({at}, {stride})"),
            (Some(0), _, true) | (_, None, true) => format!("{v}::gather({at}, {stride})"),
            (_, Some(count), true) => format!("{v}::gather_part({at}, {stride}, {count})"),
            (Some(0), ..) => format!("{v}::int_splat_at({at})"),
            (Some(1), None, _) => format!("{v}::int_load({at})"),
            (Some(1), Some(count), _) => format!("{v}::int_load_part({at}, {count})"),
            (_, None, _) => format!("{v}::int_gather({at}, {stride})"),
            (_, Some(count), _) => format!("{v}::int_gather_part({at}, {stride}, {count})"),
        })
    }

    /// The same elements of a whole vector whose lanes go backwards, from the last lane on.
    fn reversed(&self, address: &Address) -> Address {
        let lanes = self.isa.lanes(self.lane.bytes());
        Address { index: &address.index + (1 - lanes), stride: 1.into(), length: None, ..address.clone() }
    }

    /// The elements that lie `offsets` past `access`.
    pub fn gather(&mut self, Access { array, index }: &Access, offsets: &str, lanes: &Lanes) -> String {
        let (declared, base) = (&self.function.arrays[*array], format!("array{array}"));
        let in_use = lanes
            .count
            .map_or(offsets.to_owned(), |count| format!("V::first({offsets}, {count}, V::broadcast({offsets}, 0))"));
        let load = match (self.lane.bytes(), declared.element) {
            (1, element) => {
                let table = self.fixed(format!("rt::tiles::byte_table({base}, {index}, {})", declared.length));
                let bytes = format!("V::look_up_bytes({offsets}, &{table}.0)");
                if element == Scalar::Bool { format!("V::int_less(V::int_splat(0), {bytes})") } else { bytes }
            }
            (bytes, element) if element.bytes() == bytes => {
                format!("V::look_up({in_use}, {})", self.pointer(&base, index))
            }
            (_, element) => {
                let test = if element == Scalar::Bool { " != 0" } else { "" };
                let each = format!("*{base}.offset({index} + V::int_lane({offsets}, lane0) as isize){test}");
                self.lane_by_lane(&each, element, lanes, true)
            }
        };
        self.bind(load)
    }

    /// The statement that stores `value`.
    pub fn store(&mut self, address: &Address, lanes: &Lanes, value: &str) -> String {
        let (Address { base, element, .. }, v) = (address, lanes.rust_type());
        let stride = if lanes.axis.is_some() { address.stride.clone() } else { 1.into() };
        let count = lanes.count.filter(|_| !address.is_padded);
        let all = count.map_or(format!("{v}::LANES"), str::to_owned);
        let (index, one) =
            (address.of_lane(), format!("{} as {}", Self::lane_of(value, *element, lanes), element.stored()));
        let slow = match &address.length {
            Some(length) => {
                format!("for lane0 in 0..{all} {{ rt::tiles::store_within({base}, {index}, {length}, {one}); }}")
            }
            None => format!("for lane0 in 0..{all} {{ *{base}.offset({index}) = {one}; }}"),
        };
        if address.gather_index.is_some() {
            return slow;
        }
        if *element == Scalar::Bool {
            let bytes = format!("{v}::and({value}, {v}::int_splat(1))");
            return self.store(&Address { element: Scalar::U8, ..address.clone() }, lanes, &bytes);
        }
        if stride.constant() == Some(-1) && count.is_none() && address.length.is_none() {
            let reversed = format!("V::reverse({value})");
            return self.store(&self.reversed(address), lanes, &reversed);
        }
        let (at, fills_lane) = (self.pointer(base, &address.index), element.bytes() == self.lane.bytes());
        let fast = match (stride.constant(), count, element.is_float()) {
            (Some(1), None, _) if fills_lane => format!("{v}::store({value}, {at});"),
            (Some(1), Some(count), _) if fills_lane => format!("{v}::store_part({value}, {at}, {count});"),
            (None, None, _) if fills_lane => format!("{v}::store_strided({value}, {at}, {stride});"),
            (.., true) => format!("{v}::scatter({value}, {at}, {stride}, {all});"),
            (Some(1), None, _) => format!("{v}::int_store({value}, {at});"),
            (Some(1), Some(count), _) => format!("{v}::int_store_part({value}, {at}, {count});"),
            _ => return slow,
        };
        match &address.length {
            Some(length) => format!(
                "if rt::tiles::spans({}, ({all} - 1) * {stride}, {length}) {{ {fast} }} else {{ {slow} }}",
                address.index
            ),
            None => fast,
        }
    }
}
