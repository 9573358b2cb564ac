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
        let mut product = Self::zeros(left.size(0), right.size(1));
        product.add_product(left, right);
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
        self.accumulate(left, GemmInputB::Unpacked(right));
    }

    pub fn add_packed_product(&mut self, left: MatrixView, right: &Packed) {
        self.accumulate(left, GemmInputB::Packed(right));
    }

    fn accumulate(&mut self, left: MatrixView, right: GemmInputB<f32>) {
        let options = GemmOptions { beta: 1.0, ..GemmOptions::default() };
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
