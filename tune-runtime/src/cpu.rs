//! Which instructions this CPU has, and which model it is.

/// An instruction-set level. On one architecture, each level includes those below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Portable = 1,
    Neon = 2,
    /// AVX2, FMA and F16C. Every processor with the first two has the third.
    Avx2 = 3,
    /// AVX-512 F, DQ, VL and BW.
    Avx512 = 4,
}

/// Dot products of four bytes, which a CPU may have beyond its [`Level`].
#[derive(Clone, Copy, Debug)]
pub enum Extension {
    NeonDotprod,
    NeonI8mm,
    Avx2Vnni,
    Avx512Vnni,
}

/// Whether the CPU has a feature of this architecture. Without `std`, only the target's own features count.
macro_rules! has_feature {
    ($arch:literal, $detect:ident, $feature:tt) => {{
        #[cfg(all(any(feature = "std", feature = "source"), target_arch = $arch))]
        {
            extern crate std;
            std::arch::$detect!($feature)
        }
        #[cfg(not(all(any(feature = "std", feature = "source"), target_arch = $arch)))]
        {
            cfg!(target_feature = $feature)
        }
    }};
}

impl Extension {
    #[inline(always)]
    pub fn is_present(self) -> bool {
        let has_dotprod = || has_feature!("aarch64", is_aarch64_feature_detected, "dotprod");
        match self {
            Self::NeonDotprod => has_dotprod(),
            Self::NeonI8mm => has_dotprod() && has_feature!("aarch64", is_aarch64_feature_detected, "i8mm"),
            Self::Avx2Vnni => has_feature!("x86_64", is_x86_feature_detected, "avxvnni"),
            Self::Avx512Vnni => has_feature!("x86_64", is_x86_feature_detected, "avx512vnni"),
        }
    }
}

/// A level and a model in one word, so that dispatch costs one load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu(u32);

/// The vendors that [`Cpu::model`] tells apart, by index.
pub const VENDORS: [&str; 3] = ["other", "intel", "amd"];

impl Cpu {
    /// The CPU with this level, index into [`VENDORS`], family and model.
    pub const fn new(level: Level, vendor: u8, family: u8, model: u8) -> Self {
        Self(u32::from_be_bytes([level as u8, vendor, family, model]))
    }

    /// The CPU that runs this code.
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    #[inline(always)]
    pub fn current() -> Self {
        use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
        static DETECTED: AtomicU32 = AtomicU32::new(0);

        #[cold]
        fn first_call() -> Cpu {
            let cpu = Cpu::detect();
            DETECTED.store(cpu.0, Relaxed);
            cpu
        }
        match DETECTED.load(Relaxed) {
            0 => first_call(),
            known => Self(known),
        }
    }

    /// The CPU that the target's features promise.
    #[cfg(not(all(feature = "std", target_arch = "x86_64")))]
    #[inline(always)]
    pub fn current() -> Self {
        let level = if cfg!(all(target_feature = "avx512dq", target_feature = "avx512vl", target_feature = "avx512bw"))
        {
            Level::Avx512
        } else if cfg!(all(target_feature = "avx2", target_feature = "fma")) {
            Level::Avx2
        } else if cfg!(all(target_arch = "aarch64", target_feature = "neon")) {
            Level::Neon
        } else {
            Level::Portable
        };
        Self::new(level, 0, 0, 0)
    }

    /// Asks the processor.
    #[cfg(all(any(feature = "std", feature = "source"), target_arch = "x86_64"))]
    pub fn detect() -> Self {
        extern crate std;
        use core::arch::x86_64::__cpuid;
        use std::is_x86_feature_detected as has;

        let level = if !(has!("avx2") && has!("fma") && has!("f16c")) {
            Level::Portable
        } else if has!("avx512f") && has!("avx512dq") && has!("avx512vl") && has!("avx512bw") {
            Level::Avx512
        } else {
            Level::Avx2
        };
        // SAFETY: every x86-64 processor has leaves 0 and 1. Newer compilers know that.
        #[allow(unused_unsafe)]
        let (name, signature) = unsafe { (__cpuid(0).ebx, __cpuid(1).eax) };
        let vendor = match &name.to_le_bytes() {
            b"Genu" => 1,
            b"Auth" => 2,
            _ => 0,
        };
        let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
        let model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
        Self::new(level, vendor, family as u8, model as u8)
    }

    /// Only x86-64 has levels and models to ask for.
    #[cfg(all(feature = "source", not(target_arch = "x86_64")))]
    pub fn detect() -> Self {
        Self::current()
    }

    /// Whether code for `level`, which is of this architecture, runs here.
    #[inline(always)]
    pub const fn has(self, level: Level) -> bool {
        self.0 >> 24 >= level as u32
    }

    /// The index into [`VENDORS`], the family and the model.
    pub const fn model(self) -> [u8; 3] {
        let [_, vendor, family, model] = self.0.to_be_bytes();
        [vendor, family, model]
    }
}
