//! Which instructions this CPU has, and which model it is.

#[cfg(all(any(feature = "std", feature = "source"), target_arch = "aarch64"))]
mod arm;

use core::fmt::{self, Display};

/// An instruction-set level. On one architecture, each level includes those below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Portable = 1,
    Simd128 = 2,
    Neon = 3,
    /// AVX2, FMA and F16C. Every processor with the first two has the third.
    Avx2 = 4,
    /// AVX-512 F, DQ, VL and BW.
    Avx512 = 5,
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
    /// What schedules call the highest that this CPU has.
    pub fn best() -> Option<&'static str> {
        let all = [
            (Self::Avx512Vnni, "avx512vnni"),
            (Self::Avx2Vnni, "avxvnni"),
            (Self::NeonI8mm, "i8mm"),
            (Self::NeonDotprod, "dotprod"),
        ];
        all.into_iter().find(|(extension, _)| extension.is_present()).map(|(_, name)| name)
    }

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
pub const VENDORS: [&str; 11] =
    ["other", "intel", "amd", "ampere", "apple", "arm", "fujitsu", "hisilicon", "microsoft", "nvidia", "qualcomm"];

impl Cpu {
    /// The CPU with this level, index into [`VENDORS`], family and model.
    pub const fn new(level: Level, vendor: u8, family: u8, model: u8) -> Self {
        Self(u32::from_be_bytes([level as u8, vendor, family, model]))
    }

    /// The CPU that runs this code.
    #[cfg(all(feature = "std", target_arch = "x86_64"))]
    #[inline(always)]
    pub fn current() -> Self {
        Self::detected()
    }

    #[cfg(all(feature = "std", any(target_arch = "x86_64", target_arch = "aarch64")))]
    #[inline(always)]
    fn detected() -> Self {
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
        } else if cfg!(all(target_arch = "wasm32", target_feature = "simd128")) {
            Level::Simd128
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

        // Miri runs no assembly.
        if cfg!(miri) {
            return Self::new(Level::Portable, 0, 0, 0);
        }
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

    /// Asks the system.
    #[cfg(all(any(feature = "std", feature = "source"), target_arch = "aarch64"))]
    pub fn detect() -> Self {
        let (name, [family, model]) = if cfg!(miri) { ("other", [0; 2]) } else { arm::model() };
        let vendor = VENDORS.iter().position(|known| *known == name).unwrap_or(0) as u8;
        Self(Self::current().0 | u32::from_be_bytes([0, vendor, family, model]))
    }

    /// No other architecture has levels or models to ask for.
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    pub fn detect() -> Self {
        Self::current()
    }

    /// Whether it has this level and model. On Arm, only code that differs between models pays for finding out.
    #[inline(always)]
    pub fn is(self, other: Self) -> bool {
        #[cfg(all(feature = "std", target_arch = "aarch64"))]
        return Self::detected() == other;
        #[cfg(not(all(feature = "std", target_arch = "aarch64")))]
        return self == other;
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

/// As records name it, such as `avx2-amd-25-1`, or `neon` where the model is not known.
impl Display for Cpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let levels =
            [(Level::Avx512, "avx512"), (Level::Avx2, "avx2"), (Level::Neon, "neon"), (Level::Simd128, "simd128")];
        formatter
            .write_str(levels.into_iter().find(|(level, _)| self.has(*level)).map_or("portable", |(_, name)| name))?;
        match self.model() {
            [0, 0, 0] => Ok(()),
            [vendor, family, model] => write!(formatter, "-{}-{family}-{model}", VENDORS[usize::from(vendor)]),
        }
    }
}
