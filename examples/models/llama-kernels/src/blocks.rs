//! The formats of weights, laid out as in a GGUF file.

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};

/// The smallest run of weights that a format stores.
pub trait Block: Pod {
    const LEN: usize;

    /// The weight at `i`, which is below `LEN`.
    fn weight(&self, i: usize) -> f32;
}

impl Block for f32 {
    const LEN: usize = 1;

    fn weight(&self, _: usize) -> f32 {
        *self
    }
}

impl Block for f16 {
    const LEN: usize = 1;

    fn weight(&self, _: usize) -> f32 {
        self.to_f32()
    }
}

impl Block for bf16 {
    const LEN: usize = 1;

    fn weight(&self, _: usize) -> f32 {
        self.to_f32()
    }
}

/// Q8_0, which is also the format of quantised activations.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q8 {
    pub scale: f16,
    pub values: [i8; 32],
}

impl Block for Q8 {
    const LEN: usize = 32;

    fn weight(&self, i: usize) -> f32 {
        self.scale.to_f32() * f32::from(self.values[i])
    }
}

/// Q4_0. Byte `i` holds the values `i` and `i + 16`, each with 8 added.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q4 {
    pub scale: f16,
    pub packed: [u8; 16],
}

impl Q4 {
    /// Values go from -8 to 7, so the weight of the largest magnitude becomes -8, whatever its sign.
    pub fn quantise(weights: &[f32; 32]) -> Self {
        let extreme = weights.iter().fold(0.0f32, |extreme, &w| if w.abs() > extreme.abs() { w } else { extreme });
        let scale = extreme / -8.0;
        let inverse = if scale == 0.0 { 0.0 } else { 1.0 / scale };
        let nibble = |i: usize| ((weights[i] * inverse + 8.5) as u8).min(15);
        Self { scale: f16::from_f32(scale), packed: std::array::from_fn(|i| nibble(i) | nibble(i + 16) << 4) }
    }
}

impl Block for Q4 {
    const LEN: usize = 32;

    fn weight(&self, i: usize) -> f32 {
        self.scale.to_f32() * (nibbles(self.packed[i % 16])[i / 16] - 8) as f32
    }
}

/// Q4_1, in which values count up from the block's least weight.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q4Min {
    pub scale: f16,
    pub min: f16,
    pub packed: [u8; 16],
}

impl Block for Q4Min {
    const LEN: usize = 32;

    fn weight(&self, i: usize) -> f32 {
        self.scale.to_f32() * nibbles(self.packed[i % 16])[i / 16] as f32 + self.min.to_f32()
    }
}

/// Q5_0, which is Q4_0 with a fifth bit for each value, and with 16 added.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q5 {
    pub scale: f16,
    pub fifth_bits: [u8; 4],
    pub packed: [u8; 16],
}

impl Block for Q5 {
    const LEN: usize = 32;

    fn weight(&self, i: usize) -> f32 {
        self.scale.to_f32() * (five_bits(&self.packed, self.fifth_bits, i % 16)[i / 16] - 16) as f32
    }
}

/// Q5_1, which is Q4_1 with a fifth bit for each value.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q5Min {
    pub scale: f16,
    pub min: f16,
    pub fifth_bits: [u8; 4],
    pub packed: [u8; 16],
}

impl Block for Q5Min {
    const LEN: usize = 32;

    fn weight(&self, i: usize) -> f32 {
        self.scale.to_f32() * five_bits(&self.packed, self.fifth_bits, i % 16)[i / 16] as f32 + self.min.to_f32()
    }
}

/// Q4_K: eight groups of 32 values. Each group has a scale and an offset of six bits, in units of the block's own.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q4K {
    pub scale: f16,
    pub offset: f16,
    pub factors: [u8; 12],
    pub packed: [u8; 128],
}

impl Q4K {
    /// The scale of `group`, and the offset that is subtracted from its weights.
    pub fn scale_and_offset(&self, group: usize) -> (f32, f32) {
        let [first, second, third] = [0, 4, 8].map(|start| self.factors[start + group % 4]);
        let (scale, offset) = if group < 4 {
            (first & 63, second & 63)
        } else {
            ((third & 15) | (first >> 6) << 4, (third >> 4) | (second >> 6) << 4)
        };
        (self.scale.to_f32() * f32::from(scale), self.offset.to_f32() * f32::from(offset))
    }

    pub fn value(&self, group: usize, i: usize) -> i32 {
        i32::from((self.packed[group / 2 * 32 + i] >> (group % 2 * 4)) & 15)
    }
}

impl Block for Q4K {
    const LEN: usize = 256;

    fn weight(&self, i: usize) -> f32 {
        let (scale, offset) = self.scale_and_offset(i / 32);
        scale * self.value(i / 32, i % 32) as f32 - offset
    }
}

/// Q6_K: eight groups of 32 values, each with 32 added. Every 16 values have a scale in units of the block's own.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Q6K {
    pub low_bits: [u8; 128],
    pub high_bits: [u8; 64],
    pub scales: [i8; 16],
    pub scale: f16,
}

impl Q6K {
    pub fn value(&self, group: usize, i: usize) -> i32 {
        let (half, quarter) = (group / 4, group % 4);
        let low = (self.low_bits[half * 64 + quarter % 2 * 32 + i] >> (quarter / 2 * 4)) & 15;
        let high = (self.high_bits[half * 32 + i] >> (quarter * 2)) & 3;
        i32::from(low | high << 4) - 32
    }
}

impl Block for Q6K {
    const LEN: usize = 256;

    fn weight(&self, i: usize) -> f32 {
        self.scale.to_f32() * f32::from(self.scales[i / 16]) * self.value(i / 32, i % 32) as f32
    }
}

/// The low and the high half of a byte.
pub fn nibbles(byte: u8) -> [i32; 2] {
    [i32::from(byte & 15), i32::from(byte >> 4)]
}

/// The values `i` and `i + 16` of a block with five bits for each.
pub fn five_bits(packed: &[u8; 16], fifth_bits: [u8; 4], i: usize) -> [i32; 2] {
    let [low, high] = nibbles(packed[i]);
    let bits = i32::from_le_bytes(fifth_bits) >> i;
    [low | (bits & 1) << 4, high | ((bits >> 16) & 1) << 4]
}
