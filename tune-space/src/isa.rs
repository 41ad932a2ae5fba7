//! The instruction sets for which code is generated.

/// An instruction-set level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    Portable,
    Neon,
    Avx2,
    Avx512,
}

impl Isa {
    const ALL: [Self; 4] = [Self::Portable, Self::Neon, Self::Avx2, Self::Avx512];

    /// Its name in records, and that of its module in the runtime.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Neon => "neon",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|isa| isa.name() == name)
    }

    /// The levels that a target's CPUs may have, the highest first, from its `target_arch` and `target_feature`.
    pub fn levels(arch: &str, features: &[&str]) -> Vec<Self> {
        match arch {
            "x86_64" if features.contains(&"sse2") => vec![Self::Avx512, Self::Avx2, Self::Portable],
            "aarch64" if features.contains(&"neon") => vec![Self::Neon],
            _ => vec![Self::Portable],
        }
    }

    /// Whether a processor of this level runs code for `other`.
    pub fn includes(self, other: Self) -> bool {
        self == other || other == Self::Portable || (self, other) == (Self::Avx512, Self::Avx2)
    }

    /// Of one register.
    pub fn bytes(self) -> i64 {
        match self {
            Self::Portable | Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    pub fn lanes(self, lane_bytes: i64) -> i64 {
        self.bytes() / lane_bytes
    }

    pub fn registers(self) -> i64 {
        match self {
            Self::Portable | Self::Avx2 => 16,
            Self::Neon | Self::Avx512 => 32,
        }
    }

    /// Whether it has prefetches and streaming stores that stable Rust can name.
    pub fn has_cache_hints(self) -> bool {
        matches!(self, Self::Avx2 | Self::Avx512)
    }

    pub fn attribute(self) -> &'static str {
        match self {
            Self::Portable | Self::Neon => "",
            Self::Avx2 => r#"#[target_feature(enable = "avx2,fma,f16c")]"#,
            Self::Avx512 => r#"#[target_feature(enable = "avx2,fma,f16c,avx512f,avx512dq,avx512vl,avx512bw")]"#,
        }
    }
}
