//! What the elementary functions know of each float format.
//!
//! Polynomials are minimax for the relative error of the whole function, by Remez's exchange in 50 digits. The
//! lowest power comes first. Before its coefficients are rounded, each is within 0.1 ULP.

pub(super) struct Format {
    pub fraction_bits: u32,
    pub bias: i64,
    /// Beyond these, `exp` is 0 and infinity.
    pub exp_range: [f64; 2],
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
}

pub(super) const TANH_POLYNOMIAL_END: f64 = 0.625;

pub(super) const SINGLE: Format = Format {
    fraction_bits: 23,
    bias: 127,
    exp_range: [-105.0, 89.0],
    ln_2: [0.693145751953125, 1.428606765330187e-6],
    largest_angle: 1e5,
    half_pi_head: &[1.5703125, 0.000484466552734375],
    half_pi_tail: &[-6.407499313354492e-7, 9.89530235528946e-10, 2.5579538487363607e-12, 5.390302953474238e-15],
    exp: &[0.49999994, 0.16666521, 0.04166839, 0.008368734, 0.0013814548],
    ln: &[0.66666776, 0.39977527, 0.29872134],
    tanh: &[-0.3333328, 0.13331443, -0.053739727, 0.02063912, -0.0057050204],
    sin: &[-0.16666654, 0.008332071, -0.00019503072],
    cos: &[0.04166664, -0.0013887194, 2.4419198e-5],
};

#[rustfmt::skip]
pub(super) const DOUBLE: Format = Format {
    fraction_bits: 52,
    bias: 1023,
    exp_range: [-746.0, 710.0],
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
};
