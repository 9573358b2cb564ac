//! The parts of a transformer layer, each beside its derivative. `d_x` is the loss's gradient with respect to `x`.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use rten_simd::ops::{BitOps, FloatOps, NumOps};
use rten_simd::{Isa, SimdOp, SimdUnaryOp};
use rten_vecmath::{Erf, Exp, Gelu, Normalize, NormalizeOptions, Sum, SumSquareSub};

use super::linear::Precision;
use super::matrix::{Matrix, dot};

/// Layer normalisation.
pub struct Norm {
    pub scale: Vec<f32>,
    pub shift: Vec<f32>,
    pub epsilon: f32,
}

impl Norm {
    pub fn forward(&self, input: &Matrix) -> Matrix {
        let mut output = input.clone();
        for row in output.rows_mut() {
            let (element_scale, element_bias) = (Some(&self.scale[..]), Some(&self.shift[..]));
            let options = NormalizeOptions { element_scale, element_bias, ..self.standardising(row) };
            Normalize::new_mut(row, options).dispatch();
        }
        output
    }

    pub fn backward(&self, mut input: Matrix, mut d_output: Matrix) -> Matrix {
        let width = input.width as f32;
        for (row, d_row) in input.rows_mut().zip(d_output.rows_mut()) {
            let options = self.standardising(row);
            let scale = options.scale;
            Normalize::new_mut(row, options).dispatch();
            multiply(d_row, &self.scale);
            let (mean, along) = (Sum::new(d_row).dispatch() / width, dot(d_row, row) / width);
            for (d_value, value) in d_row.iter_mut().zip(row) {
                *d_value = scale * (*d_value - mean - along * *value);
            }
        }
        d_output
    }

    fn standardising(&self, row: &[f32]) -> NormalizeOptions<'static> {
        let mean = Sum::new(row).dispatch() / row.len() as f32;
        let variance = SumSquareSub::new(row, mean).dispatch() / row.len() as f32;
        NormalizeOptions { pre_scale_bias: mean, scale: (variance + self.epsilon).sqrt().recip(), ..Default::default() }
    }
}

pub fn gelu(values: &mut Matrix, precision: Precision) {
    match precision {
        Precision::Float => Gelu {}.map_mut(&mut values.values),
        Precision::Integer => RoughGelu.map_mut(&mut values.values),
    }
}

/// GELU to within 0.0003, which is far finer than the rounding that follows, with no division or exponential.
struct RoughGelu;

impl RoughGelu {
    /// Beyond this, GELU is as good as `max(x, 0)`.
    const REACH: f32 = 4.0;
    /// The minimax fit of `a Φ(-a)` from zero to the reach: the factors of `a`, `a²` and so on.
    const SHORTFALL: [f32; 7] =
        [0.500_921_3, -0.392_924_8, -0.039_292_32, 0.137_244_05, -0.056_492_41, 9.713_192e-3, -6.270_471e-4];
}

impl SimdUnaryOp<f32> for RoughGelu {
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
        let ops = isa.f32();
        let (size, mut shortfall) = (ops.min(ops.abs(x), ops.splat(Self::REACH)), ops.zero());
        for factor in Self::SHORTFALL.into_iter().rev() {
            shortfall = ops.mul_add(shortfall, size, ops.splat(factor));
        }
        ops.mul_sub_from(shortfall, size, ops.max(x, ops.zero()))
    }
}

pub fn gelu_backward(mut input: Matrix, d_values: &mut Matrix) {
    GeluSlope.map_mut(&mut input.values);
    multiply(&mut d_values.values, &input.values);
}

/// Φ(x) + x φ(x), for the normal distribution Φ and its density φ.
struct GeluSlope;

impl SimdUnaryOp<f32> for GeluSlope {
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
        let ops = isa.f32();
        let (half, scaled) = (ops.splat(0.5), ops.mul(x, ops.splat(FRAC_1_SQRT_2)));
        let distribution = ops.mul_add(Erf::apply(isa, scaled), half, half);
        let bell = Exp::apply(isa, ops.mul(ops.mul(x, x), ops.splat(-0.5)));
        ops.mul_add(ops.mul(scaled, ops.splat(FRAC_2_SQRT_PI / 2.0)), bell, distribution)
    }
}

fn multiply(values: &mut [f32], factors: &[f32]) {
    for (value, factor) in values.iter_mut().zip(factors) {
        *value *= factor;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rough_gelu_is_close_to_the_exact_one() {
        let inputs = Matrix { width: 1, values: (-2000..2000).map(|step| step as f32 / 100.0).collect() };
        let [exact, rough] = [Precision::Float, Precision::Integer].map(|precision| {
            let mut outputs = inputs.clone();
            gelu(&mut outputs, precision);
            outputs.values
        });
        assert!(exact.iter().zip(rough).all(|(exact, rough)| (exact - rough).abs() < 3e-4));
    }
}
