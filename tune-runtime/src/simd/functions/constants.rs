//! What the elementary functions know of each float format.
//!
//! Polynomials are minimax for the relative error of the whole function. The lowest power comes first.
//!
//! Those from `exp` to `cos` are by Remez's exchange in 50 digits, and within 0.1 ULP before their coefficients are
//! rounded. Those from `exp2` on are by Lawson's reweighted least squares on 240 Chebyshev nodes, with residuals in
//! 50 digits. Their coefficients were rounded from the lowest up, and the others fitted again after each.

use core::f64::consts::FRAC_PI_4;

pub(super) struct Format {
    pub fraction_bits: u32,
    pub bias: i64,
    /// Beyond these, `exp` is 0 and infinity.
    pub exp_range: [f64; 2],
    /// The same for `exp2`.
    pub exp2_range: [f64; 2],
    /// From here on, `erf` rounds to 1.
    pub erf_end: f64,
    /// (2/3) log₂ e, rounded, and the rest.
    pub two_thirds_log2_e: [f64; 2],
    /// Parts of π/4. The first is so short that its triple is exact.
    pub quarter_pi: [f64; 2],
    /// Parts of ln 2. The first is so short that its product with any exponent is exact.
    pub ln_2: [f64; 2],
    /// Up to this argument, a product of its quarter turns with any part of π/2 but the last is exact.
    pub largest_angle: f64,
    /// The first parts of π/2, whose multiples are subtracted without rounding.
    pub half_pi_head: &'static [f64],
    /// Enough further parts for the float that lies nearest to a multiple of π/2.
    pub half_pi_tail: &'static [f64],
    /// `(exp(r) - 1 - r) / r²` in `r`, for `|r| <= ln(2) / 2`.
    pub exp: &'static [f64],
    /// `(2 atanh(s) - 2 s) / s³` in `s²`, for `|s| <= 3 - 2 √2`.
    pub ln: &'static [f64],
    /// `(tanh(x) - x) / x³` in `x²`, for `|x| <= TANH_POLYNOMIAL_END`.
    pub tanh: &'static [f64],
    /// `(sin(r) - r) / r³` in `r²`, for `|r|` a little past π/4.
    pub sin: &'static [f64],
    /// `(cos(r) - 1 + r² / 2) / r⁴` in `r²`, likewise.
    pub cos: &'static [f64],
    /// `(exp2(r) - 1 - r ln 2) / r²` in `r`, for `|r|` a little past 1/2, with ln 2 rounded to the format.
    pub exp2: &'static [f64],
    /// `(3 atanh(s) / s - 3 - s²) / s⁴` in `s²`, for `|s| <= 3 - 2 √2`, precise enough for the largest powers.
    pub atanh_tail: &'static [f64],
    /// `(atan(t) - t) / t³` in `t²`, for `|t| <= 1/2`.
    pub atan: &'static [f64],
    /// `(erf(x) - x) / x` in `x²`, for `|x| <= 1`.
    pub erf: &'static [f64],
    /// `log2(erfc(x))` in `x - 1`, from 1 to `erf_end`. It is only as precise as `1 - erfc(x)` needs.
    pub log2_erfc: &'static [f64],
}

pub(super) const TANH_POLYNOMIAL_END: f64 = 0.625;

pub(super) const SINGLE: Format = Format {
    fraction_bits: 23,
    bias: 127,
    exp_range: [-105.0, 89.0],
    exp2_range: [-152.0, 129.0],
    erf_end: 4.0,
    two_thirds_log2_e: [0.9617967009544373, -7.028461650952758e-9],
    quarter_pi: [0.785398006439209, 1.5695823932524066e-7],
    ln_2: [0.693145751953125, 1.428606765330187e-6],
    largest_angle: 1e5,
    half_pi_head: &[1.5703125, 0.000484466552734375],
    half_pi_tail: &[-6.407499313354492e-7, 9.89530235528946e-10, 2.5579538487363607e-12, 5.390302953474238e-15],
    exp: &[0.49999994, 0.16666521, 0.04166839, 0.008368734, 0.0013814548],
    ln: &[0.66666776, 0.39977527, 0.29872134],
    tanh: &[-0.3333328, 0.13331443, -0.053739727, 0.02063912, -0.0057050204],
    sin: &[-0.16666654, 0.008332071, -0.00019503072],
    cos: &[0.04166664, -0.0013887194, 2.4419198e-5],
    exp2: &[0.24022648, 0.055503596, 0.009618501, 0.0013390982, 0.00015328577],
    atanh_tail: &[0.6000023, 0.42820647, 0.35128972],
    atan: &[-0.33333233, 0.19994181, -0.14174502, 0.101577096, -0.051289503],
    erf: &[0.12837917, -0.37612626, 0.11283579, -0.026853347, 0.005187162, -0.0007997853, 7.806903e-5],
    log2_erfc: &[-2.6684167, -3.807215, -1.2165029, -0.059226554, 0.013058311, -0.0016713657],
};

#[rustfmt::skip]
pub(super) const DOUBLE: Format = Format {
    fraction_bits: 52,
    bias: 1023,
    exp_range: [-746.0, 710.0],
    exp2_range: [-1077.0, 1025.0],
    erf_end: 6.0,
    two_thirds_log2_e: [0.9617966939259756, 5.0577616648125907e-17],
    quarter_pi: [FRAC_PI_4, 3.061616997868383e-17],
    ln_2: [0.6931471805598903, 5.497923018708371e-14],
    largest_angle: 1.6e6,
    half_pi_head: &[1.5707963267341256],
    half_pi_tail: &[6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32],
    exp: &[
        0.5000000000000011, 0.16666666666666413, 0.04166666666652989, 0.008333333333494895, 0.0013888888943709094,
        0.00019841269505729907, 2.4801493008487504e-5, 2.755758701860381e-6, 2.7630283403483425e-7,
        2.499989984945227e-8,
    ],
    ln: &[
        0.6666666666666734, 0.3999999999941357, 0.28571428742659016, 0.22222198543066984, 0.18183566001153442,
        0.1531400502632757, 0.14796430864425872,
    ],
    tanh: &[
        -0.33333333333333315, 0.13333333333329744, -0.05396825396605916, 0.021869488468722754, -0.008863234312696614,
        0.0035921140010483424, -0.0014557259556769572, 0.0005894518318562113, -0.0002370118241278197,
        9.155858184510506e-5, -3.0187397115606984e-5, 6.042548430238958e-6,
    ],
    sin: &[
        -0.1666666666666663, 0.008333333333322104, -0.00019841269829577802, 2.7557313617139644e-6,
        -2.5050747074357005e-8, 1.5896189009295574e-10,
    ],
    cos: &[
        0.041666666666666595, -0.0013888888888873036, 2.480158728883903e-5, -2.755731417549893e-7,
        2.0875700309412744e-9, -1.1358508178222294e-11,
    ],
    exp2: &[
        0.2402265069591011, 0.05550410866482177, 0.00961812910760073, 0.0013333558146533444, 0.00015403530449981237,
        1.5252733646310165e-5, 1.3215438412963667e-6, 1.0178154986898768e-7, 7.073300170242955e-9,
        4.439614123543956e-10,
    ],
    atanh_tail: &[
        0.6000000000000338, 0.4285714285514954, 0.3333333377983371, 0.2727267655652095, 0.23080135672639593,
        0.19885235288268727, 0.19794403467109084,
    ],
    atan: &[
        -0.33333333333333315, 0.19999999999993773, -0.1428571428499935, 0.11111111070116783, -0.09090907707934236,
        0.07692277692789902, -0.06666225681218343, 0.05877821675970697, -0.052300822231652805, 0.045896780540206315,
        -0.03712378606130847, 0.023661620329733637, -0.008369575412210785,
    ],
    erf: &[
        0.12837916709551256, -0.37612638903183343, 0.11283791670936892, -0.026866170641938008, 0.005223977596453272,
        -0.0008548325465815576, 0.00012055279745896923, -1.4924447708596423e-5, 1.6443885153336607e-6,
        -1.6181616835112316e-7, 1.3604948604103972e-8, -7.583128343345194e-10,
    ],
    log2_erfc: &[
        -2.6684166967815997, -3.8072253458535386, -1.2163466576904038, -0.059959989942288676, 0.014475749014030079,
        -0.0028535029693391926, 0.0003423531822164553, 3.799945991969964e-5, -3.936134367204638e-5,
        1.4123964397459711e-5, -3.250914020532972e-6, 4.2652898370411605e-7, 1.2306538314301002e-8,
        -2.0251259982113037e-8, 4.671137466682623e-9, -5.29507403136431e-10, 2.5427050693942954e-11,
    ],
};
