//! Matrix products in 8-bit integers, with a scale for each row and each column (Dettmers et al., 2022).
//!
//! A row is a token, and is rounded by its own range alone, so no question changes the result for another.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmUninitOptions, PackedBMatrix, QuantParams};
use rten_simd::{Isa, SimdOp};
use rten_tensor::{NdTensorView, prelude::*};
use rten_vecmath::MinMax;

use super::matrix::{Matrix, MatrixView};

/// Processors without VNNI add pairs of products in 16 bits, which larger weights would overflow.
const MAX_WEIGHT: f32 = 63.0;
/// One fewer than a byte has, to leave room for putting zero on a level.
const ROW_STEPS: f32 = 254.0;
/// Adding this leaves the nearest integer in a float's lowest bits, which vectorises as `round` and `as` do not.
const ROUNDING_SHIFT: f32 = (3 << 22) as f32;

thread_local! {
    static KERNEL: GemmExecutor<u8, i8, i32> = GemmExecutor::new();
}

/// The right side of many products.
pub struct Quantised {
    packed: PackedBMatrix<i8>,
    /// One for each column.
    scales: Vec<f32>,
}

impl Quantised {
    pub fn new(matrix: MatrixView) -> Self {
        let ([height, width], columns) = (matrix.shape(), matrix.transposed().to_vec());
        let (mut levels, mut scales) = (Vec::with_capacity(columns.len()), Vec::with_capacity(width));
        for column in columns.chunks_exact(height) {
            let (least, most) = MinMax::new(column).dispatch();
            let scale = step(most.max(-least), MAX_WEIGHT);
            levels.extend(column.iter().map(|value| (value / scale + ROUNDING_SHIFT).to_bits() as i8));
            scales.push(scale);
        }
        let levels = NdTensorView::from_data([width, height], &levels[..]);
        Self { packed: KERNEL.with(|kernel| kernel.prepack_b(levels.transposed())), scales }
    }

    /// Adds `left` times this matrix to `sum`.
    pub fn add_product(&self, left: &Matrix, sum: &mut Matrix) {
        let (mut levels, mut scales, mut zeros) = (vec![0; left.values.len()], Vec::new(), Vec::new());
        for (row, levels) in left.rows().zip(levels.chunks_exact_mut(left.width)) {
            let (least, most) = MinMax::new(row).dispatch();
            let scale = step(most.max(0.0) - least.min(0.0), ROW_STEPS);
            let zero = (-least / scale).ceil() as u8;
            Round { row, scale, zero, levels }.dispatch();
            scales.push(scale);
            zeros.push(zero);
        }
        let levels = GemmInputA::Unpacked(NdTensorView::from_data([left.height(), left.width], &levels[..]));
        let options = GemmUninitOptions { a_quant: Some(QuantParams { zero_point: &zeros }), ..Default::default() };
        let mut room = Box::new_uninit_slice(sum.values.len());
        let products = KERNEL
            .with(|kernel| kernel.gemm_uninit(&mut room, levels, GemmInputB::Packed(&self.packed), options))
            .expect("shapes are checked when weights are loaded");
        AddRescaled { products, row_scales: &scales, column_scales: &self.scales, sum }.dispatch();
    }
}

// These two loops are operations only so that they are compiled for the widest vectors that the processor has.

struct Round<'a> {
    row: &'a [f32],
    scale: f32,
    zero: u8,
    levels: &'a mut [u8],
}

impl SimdOp for Round<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) {
        let (factor, shift) = (self.scale.recip(), ROUNDING_SHIFT + f32::from(self.zero));
        for (level, value) in self.levels.iter_mut().zip(self.row) {
            *level = (value * factor + shift).to_bits() as u8;
        }
    }
}

struct AddRescaled<'a> {
    products: &'a [i32],
    row_scales: &'a [f32],
    column_scales: &'a [f32],
    sum: &'a mut Matrix,
}

impl SimdOp for AddRescaled<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) {
        let rows = self.products.chunks_exact(self.sum.width).zip(self.row_scales);
        for (sums, (products, row_scale)) in self.sum.rows_mut().zip(rows) {
            for ((sum, &product), scale) in sums.iter_mut().zip(products).zip(self.column_scales) {
                *sum += product as f32 * (row_scale * scale);
            }
        }
    }
}

/// The size of one level. It is never zero, so that it can be divided by.
fn step(range: f32, levels: f32) -> f32 {
    (range / levels).max(f32::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::review::encoder::matrix::dot;

    #[test]
    fn each_row_is_close_to_the_exact_product_whatever_its_size() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut left, mut right) = (Matrix::zeros(5, 70), Matrix::zeros(70, 33));
        right.values.fill_with(|| random.f32() - 0.5);
        for (row, (size, centre)) in left.rows_mut().zip([(1.0, 0.5), (1e-6, 0.5), (1e3, -1.0), (1.0, 2.0), (0.0, 0.0)])
        {
            row.fill_with(|| size * (random.f32() - centre));
        }
        let (exact, mut rounded) = (Matrix::product(left.view(), right.view()), Matrix::zeros(5, 33));
        Quantised::new(right.view()).add_product(&left, &mut rounded);
        for (exact, rounded) in exact.rows().zip(rounded.rows()) {
            let errors = Vec::from_iter(exact.iter().zip(rounded).map(|(exact, rounded)| exact - rounded));
            assert!(dot(&errors, &errors).sqrt() <= 0.02 * dot(exact, exact).sqrt(), "{exact:?} against {rounded:?}");
        }
    }
}
