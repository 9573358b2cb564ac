//! Multi-head attention over questions that lie end to end in one matrix, so that nothing is padded or masked.

use std::ops::Range;

use rten_simd::SimdOp;
use rten_vecmath::Softmax;

use super::matrix::{Matrix, dot};

/// One head's share of one question.
struct Head {
    tokens: Range<usize>,
    keys: Range<usize>,
    values: Range<usize>,
    scale: f32,
    weights: Matrix,
}

/// One pass of attention, with what its derivative needs.
pub struct Attention {
    queries: Matrix,
    keys_and_values: Matrix,
    heads: Vec<Head>,
    pub output: Matrix,
}

impl Attention {
    /// `questions` gives the rows of each.
    pub fn forward(queries: Matrix, keys_and_values: Matrix, questions: &[Range<usize>], head_count: usize) -> Self {
        let (width, head_width) = (queries.width, queries.width / head_count);
        let scale = (head_width as f32).sqrt().recip();
        let mut output = Matrix::zeros(queries.height(), width);
        let mut heads = Vec::with_capacity(questions.len() * head_count);
        for tokens in questions {
            for start in (0..width).step_by(head_width) {
                let (keys, values) = (start..start + head_width, width + start..width + start + head_width);
                let mut weights = Matrix::scaled_product(
                    scale,
                    queries.block(tokens, &keys),
                    keys_and_values.block(tokens, &keys).transposed(),
                );
                for row in weights.rows_mut() {
                    Softmax::new_mut(row).dispatch();
                }
                let mixed = Matrix::product(weights.view(), keys_and_values.block(tokens, &values));
                output.set_block(tokens, &keys, &mixed);
                heads.push(Head { tokens: tokens.clone(), keys, values, scale, weights });
            }
        }
        Self { queries, keys_and_values, heads, output }
    }

    /// The gradients of the queries, and of the keys and values.
    pub fn backward(self, d_output: &Matrix) -> (Matrix, Matrix) {
        // Each head reads its own blocks for the last time, so their gradients can take their place.
        let Self { mut queries, mut keys_and_values, heads, .. } = self;
        for Head { tokens, keys, values, scale, weights } in heads {
            let d_mixed = d_output.block(&tokens, &keys);
            let mut d_scores = Matrix::product(d_mixed, keys_and_values.block(&tokens, &values).transposed());
            for (d_row, row) in d_scores.rows_mut().zip(weights.rows()) {
                let mean = dot(d_row, row);
                for (d_score, weight) in d_row.iter_mut().zip(row) {
                    *d_score = scale * weight * (*d_score - mean);
                }
            }
            let d_queries = Matrix::product(d_scores.view(), keys_and_values.block(&tokens, &keys));
            let d_keys = Matrix::product(d_scores.transposed(), queries.block(&tokens, &keys));
            queries.set_block(&tokens, &keys, &d_queries);
            keys_and_values.set_block(&tokens, &keys, &d_keys);
            keys_and_values.set_block(&tokens, &values, &Matrix::product(weights.transposed(), d_mixed));
        }
        (queries, keys_and_values)
    }
}
