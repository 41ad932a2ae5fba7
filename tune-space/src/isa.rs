//! The instruction sets for which code is generated.

/// An instruction-set level.
///
/// Four of them add only dot products of bytes to a [base](Self::base). Machines are named after bases alone, so a
/// record stays the same machine's whether or not its schedule has such products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    Portable,
    Simd128,
    Neon,
    NeonDotprod,
    NeonI8mm,
    Avx2,
    Avx2Vnni,
    Avx512,
    Avx512Vnni,
}

impl Isa {
    const NAMED: [(&str, Self); 9] = [
        ("portable", Self::Portable),
        ("simd128", Self::Simd128),
        ("neon", Self::Neon),
        ("dotprod", Self::NeonDotprod),
        ("i8mm", Self::NeonI8mm),
        ("avx2", Self::Avx2),
        ("avxvnni", Self::Avx2Vnni),
        ("avx512", Self::Avx512),
        ("avx512vnni", Self::Avx512Vnni),
    ];

    /// Its name in records. That of a base is also the name of its module in the runtime.
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMED.iter().find(|known| known.0 == name).map(|known| known.1)
    }

    /// The base levels that a target's CPUs may have, the highest first, from its `target_arch` and `target_feature`.
    pub fn levels(arch: &str, features: &[&str]) -> Vec<Self> {
        match arch {
            "x86_64" if features.contains(&"sse2") => vec![Self::Avx512, Self::Avx2, Self::Portable],
            "aarch64" if features.contains(&"neon") => vec![Self::Neon],
            // An engine refuses a whole module that has an instruction which it lacks, so nothing is left to detect.
            "wasm32" if features.contains(&"simd128") => vec![Self::Simd128],
            _ => vec![Self::Portable],
        }
    }

    /// The level with the same vectors, and no instruction for a dot product of four bytes.
    pub fn base(self) -> Self {
        match self {
            Self::NeonDotprod | Self::NeonI8mm => Self::Neon,
            Self::Avx2Vnni => Self::Avx2,
            Self::Avx512Vnni => Self::Avx512,
            base => base,
        }
    }

    /// The levels whose base this is, the highest first and itself last.
    pub fn with_extensions(self) -> impl Iterator<Item = Self> {
        Self::NAMED.into_iter().rev().map(|known| known.1).filter(move |level| level.base() == self)
    }

    /// Whether a processor of this level runs code for `other`.
    pub fn includes(self, other: Self) -> bool {
        (self.base() == other.base() && self >= other)
            || other == Self::Portable
            || (self.base(), other) == (Self::Avx512, Self::Avx2)
    }

    /// Of one register.
    pub fn bytes(self) -> i64 {
        match self.base() {
            Self::Avx512 => 64,
            Self::Avx2 => 32,
            _ => 16,
        }
    }

    pub fn lanes(self, lane_bytes: i64) -> i64 {
        self.bytes() / lane_bytes
    }

    pub fn registers(self) -> i64 {
        if matches!(self.base(), Self::Neon | Self::Avx512) { 32 } else { 16 }
    }

    /// Whether it has a multiply-add that rounds once.
    pub fn has_fma(self) -> bool {
        !matches!(self, Self::Portable | Self::Simd128)
    }

    /// Whether it has prefetches and streaming stores that stable Rust can name.
    pub fn has_cache_hints(self) -> bool {
        matches!(self.base(), Self::Avx2 | Self::Avx512)
    }

    pub fn attribute(self) -> &'static str {
        match self {
            Self::Portable | Self::Simd128 | Self::Neon => "",
            Self::NeonDotprod => r#"#[target_feature(enable = "dotprod")]"#,
            Self::NeonI8mm => r#"#[target_feature(enable = "dotprod,i8mm")]"#,
            Self::Avx2 => r#"#[target_feature(enable = "avx2,fma,f16c")]"#,
            Self::Avx2Vnni => r#"#[target_feature(enable = "avx2,fma,f16c,avxvnni")]"#,
            Self::Avx512 => r#"#[target_feature(enable = "avx2,fma,f16c,avx512f,avx512dq,avx512vl,avx512bw")]"#,
            Self::Avx512Vnni => {
                r#"#[target_feature(enable = "avx2,fma,f16c,avx512f,avx512dq,avx512vl,avx512bw,avx512vnni")]"#
            }
        }
    }
}
