//! A matrix that stays in its file. A multilingual base has 384 MB of word embeddings, and a question needs few.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};

use super::matrix::Matrix;

pub struct Tensor {
    pub file: File,
    /// Where its little-endian floats begin.
    pub start: u64,
    pub height: usize,
    pub width: usize,
}

impl Tensor {
    pub fn read(&self) -> Result<Matrix> {
        let mut matrix = Matrix::zeros(self.height, self.width);
        self.read_rows(0, &mut matrix.values)?;
        Ok(matrix)
    }

    /// Fills `values` with the rows from `first` on.
    pub fn read_rows(&self, first: usize, values: &mut [f32]) -> Result<()> {
        ensure!(first < self.height, "the base's vocabulary is larger than its config.json says");
        let (mut bytes, offset) = (vec![0; size_of_val(values)], first * self.width * size_of::<f32>());
        self.file.read_exact_at(&mut bytes, self.start + offset as u64).context("cannot read the base's weights")?;
        values.iter_mut().zip(bytes.as_chunks().0).for_each(|(value, &bytes)| *value = f32::from_le_bytes(bytes));
        Ok(())
    }
}
