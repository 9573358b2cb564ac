//! Row-major matrices, multiplied by RTen's SIMD kernels.

use std::ops::Range;

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::{NdTensorView, prelude::*};

pub type MatrixView<'a> = NdTensorView<'a, f32, 2>;

/// A matrix laid out once for the kernel, to be the right side of many products.
pub type Packed = PackedBMatrix<f32>;

thread_local! {
    static KERNEL: GemmExecutor = GemmExecutor::new();
}

#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub width: usize,
    pub values: Vec<f32>,
}

impl Matrix {
    pub fn zeros(height: usize, width: usize) -> Self {
        Self { width, values: vec![0.0; height * width] }
    }

    pub fn repeating(row: &[f32], height: usize) -> Self {
        Self { width: row.len(), values: row.repeat(height) }
    }

    pub fn product(left: MatrixView, right: MatrixView) -> Self {
        Self::scaled_product(1.0, left, right)
    }

    pub fn scaled_product(scale: f32, left: MatrixView, right: MatrixView) -> Self {
        let mut product = Self::zeros(left.size(0), right.size(1));
        product.multiply(left, GemmInputB::Unpacked(right), (scale, 0.0));
        product
    }

    pub fn height(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.width..][..self.width]
    }

    pub fn row_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.values[index * self.width..][..self.width]
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.width)
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.width)
    }

    pub fn copy_rows(&self, rows: Range<usize>) -> Self {
        Self { width: self.width, values: self.values[rows.start * self.width..rows.end * self.width].into() }
    }

    pub fn view(&self) -> MatrixView<'_> {
        MatrixView::from_data([self.height(), self.width], &self.values[..])
    }

    pub fn transposed(&self) -> MatrixView<'_> {
        self.view().transposed()
    }

    pub fn block(&self, rows: &Range<usize>, columns: &Range<usize>) -> MatrixView<'_> {
        self.view().slice((rows.clone(), columns.clone()))
    }

    pub fn set_block(&mut self, rows: &Range<usize>, columns: &Range<usize>, block: &Self) {
        for (index, row) in rows.clone().zip(block.rows()) {
            self.row_mut(index)[columns.clone()].copy_from_slice(row);
        }
    }

    pub fn add_product(&mut self, left: MatrixView, right: MatrixView) {
        self.multiply(left, GemmInputB::Unpacked(right), (1.0, 1.0));
    }

    pub fn add_packed_product(&mut self, left: MatrixView, right: &Packed) {
        self.multiply(left, GemmInputB::Packed(right), (1.0, 1.0));
    }

    /// The `x` for which this matrix times `x` is `vector`, by Gauss-Jordan elimination. It must be positive definite.
    pub fn solve(mut self, mut vector: Vec<f32>) -> Vec<f32> {
        for pivot in 0..self.width {
            let pivot_row = self.row(pivot).to_vec();
            for (index, row) in self.rows_mut().enumerate().filter(|&(index, _)| index != pivot) {
                let factor = row[pivot] / pivot_row[pivot];
                add_scaled(row, -factor, &pivot_row);
                vector[index] -= factor * vector[pivot];
            }
        }
        self.rows().enumerate().map(|(index, row)| vector[index] / row[index]).collect()
    }

    /// Becomes `alpha` times the product plus `beta` times itself.
    fn multiply(&mut self, left: MatrixView, right: GemmInputB<f32>, (alpha, beta): (f32, f32)) {
        let options = GemmOptions { alpha, beta, ..GemmOptions::default() };
        KERNEL
            .with(|kernel| kernel.gemm(&mut self.values, GemmInputA::Unpacked(left), right, options))
            .expect("shapes are checked when weights are loaded");
    }
}

pub fn pack(matrix: MatrixView) -> Packed {
    KERNEL.with(|kernel| kernel.prepack_b(matrix))
}

pub fn add_scaled(sum: &mut [f32], scale: f32, values: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum += scale * value;
    }
}

pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    // Separate running sums let the compiler vectorise.
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..16 {
            lanes[lane] += left[lane] * right[lane];
        }
    }
    lanes.into_iter().chain(left_rest.iter().zip(right_rest).map(|(left, right)| left * right)).sum()
}
