//! BERT (Devlin et al., 2019): the forward pass, and the backward pass that trains its adapters.

use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::adapters::LayerAdapters;
use super::attention::Attention;
use super::linear::{Dense, Precision};
use super::matrix::{Matrix, add_scaled};
use super::ops::{Norm, gelu, gelu_backward};
use super::tensor::Tensor;
use super::tokenizer::Token;

/// A layer takes questions in groups of about this many tokens, so that their states stay in the processor's cache.
const TOKENS_PER_GROUP: usize = 64;

/// Which of the top layer's states are averaged to stand for a question.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pooling {
    First,
    Mean,
}

impl Pooling {
    fn rows(self, question: &Range<usize>) -> Range<usize> {
        match self {
            Self::First => question.start..question.start + 1,
            Self::Mean => question.clone(),
        }
    }
}

pub struct Network {
    pub words: Tensor,
    pub positions: Matrix,
    pub norm: Norm,
    pub layers: Vec<Layer>,
    pub pooling: Pooling,
}

pub struct Layer {
    /// In the order of the constants below.
    pub linears: Vec<Dense>,
    pub attention_norm: Norm,
    pub output_norm: Norm,
    pub head_count: usize,
    pub precision: Precision,
}

const QUERY: usize = 0;
const KEY_AND_VALUE: usize = 1;
const MIX: usize = 2;
const EXPAND: usize = 3;
const CONTRACT: usize = 4;
pub const LINEARS: usize = 5;

/// What one layer's backward pass needs of its forward pass.
pub struct Trace {
    input: Matrix,
    attention: Attention,
    attended_sum: Matrix,
    attended: Matrix,
    expanded: Matrix,
    activated: Matrix,
    output_sum: Matrix,
}

impl Network {
    /// One row per question. `adapters` run from the top layer down, and each layer that has some leaves a trace.
    pub fn forward(&self, questions: &[Vec<Token>], adapters: &[LayerAdapters]) -> Result<(Matrix, Vec<Trace>)> {
        let (spans, mut states, mut traces) = (end_to_end(questions), self.embed(questions)?, Vec::new());
        for (layers_above, layer) in self.layers.iter().rev().enumerate().rev() {
            let (output, trace) = layer.forward(states, &spans, adapters.get(layers_above));
            states = output;
            traces.extend(trace);
        }
        let values = spans.iter().flat_map(|span| self.pool(&states, span)).collect();
        Ok((Matrix { width: states.width, values }, traces))
    }

    /// Takes the questions up one layer at a time. After each, `goes_on` is shown a question's number, the depth and
    /// its pooled output, and says whether it needs the next.
    pub fn climb(&self, questions: &[Vec<Token>], mut goes_on: impl FnMut(usize, usize, &[f32]) -> bool) -> Result<()> {
        let embedded: Vec<Matrix> = questions.chunks(1).map(|question| self.embed(question)).collect::<Result<_>>()?;
        let mut climbing = Vec::from_iter(embedded.into_iter().enumerate());
        for (depth, layer) in (1..).zip(&self.layers) {
            let mut waiting = std::mem::take(&mut climbing).into_iter().peekable();
            while waiting.peek().is_some() {
                let (mut input, mut numbers, mut spans) = (Matrix::zeros(0, self.words.width), Vec::new(), Vec::new());
                while let Some((number, states)) = waiting.next_if(|_| input.height() < TOKENS_PER_GROUP) {
                    numbers.push(number);
                    spans.push(input.height()..input.height() + states.height());
                    input.values.extend(states.values);
                }
                let (output, _) = layer.forward(input, &spans, None);
                for (number, span) in numbers.into_iter().zip(spans) {
                    if goes_on(number, depth, &self.pool(&output, &span)) {
                        climbing.push((number, output.copy_rows(span)));
                    }
                }
            }
        }
        Ok(())
    }

    fn pool(&self, states: &Matrix, question: &Range<usize>) -> Vec<f32> {
        let (mut mean, rows) = (vec![0.0; states.width], self.pooling.rows(question));
        rows.clone().for_each(|row| add_scaled(&mut mean, 1.0 / rows.len() as f32, states.row(row)));
        mean
    }

    /// Adds to `gradients` what follows from `d_pooled`, the gradient of `forward`'s result.
    pub fn backward(
        &self,
        questions: &[Vec<Token>],
        traces: Vec<Trace>,
        d_pooled: &Matrix,
        (adapters, gradients): (&[LayerAdapters], &mut [LayerAdapters]),
    ) {
        let mut d_states = Matrix::zeros(questions.iter().map(Vec::len).sum(), d_pooled.width);
        for (d_mean, rows) in d_pooled.rows().zip(end_to_end(questions).iter().map(|span| self.pooling.rows(span))) {
            rows.clone().for_each(|row| add_scaled(d_states.row_mut(row), 1.0 / rows.len() as f32, d_mean));
        }
        let downwards = self.layers.iter().rev().zip(traces.into_iter().rev());
        for ((layer, trace), (adapters, gradients)) in downwards.zip(adapters.iter().zip(gradients)) {
            d_states = layer.backward(trace, d_states, adapters, gradients);
        }
    }

    fn embed(&self, questions: &[Vec<Token>]) -> Result<Matrix> {
        let mut states = Matrix::zeros(questions.iter().map(Vec::len).sum(), self.words.width);
        let tokens = questions.iter().flat_map(|tokens| tokens.iter().enumerate());
        for (state, (position, &token)) in states.rows_mut().zip(tokens) {
            self.words.read_rows(token as usize, state)?;
            add_scaled(state, 1.0, self.positions.row(position));
        }
        Ok(self.norm.forward(&states))
    }
}

impl Layer {
    fn forward(
        &self,
        input: Matrix,
        spans: &[Range<usize>],
        adapters: Option<&LayerAdapters>,
    ) -> (Matrix, Option<Trace>) {
        let apply = |part: usize, input: &Matrix| self.linears[part].forward(input, adapters.map(|all| &all[part]));
        let attention = Attention::forward(apply(QUERY, &input), apply(KEY_AND_VALUE, &input), spans, self.head_count);
        let mut attended_sum = apply(MIX, &attention.output);
        add_scaled(&mut attended_sum.values, 1.0, &input.values);
        let attended = self.attention_norm.forward(&attended_sum);

        let mut activated = apply(EXPAND, &attended);
        let expanded = adapters.map(|_| activated.clone());
        gelu(&mut activated, self.precision);
        let mut output_sum = apply(CONTRACT, &activated);
        add_scaled(&mut output_sum.values, 1.0, &attended.values);
        let output = self.output_norm.forward(&output_sum);

        let trace = expanded.map(|expanded| Trace {
            input,
            attention,
            attended_sum,
            attended,
            expanded,
            activated,
            output_sum,
        });
        (output, trace)
    }

    fn backward(
        &self,
        trace: Trace,
        d_output: Matrix,
        adapters: &LayerAdapters,
        gradients: &mut LayerAdapters,
    ) -> Matrix {
        // Each part adds to a gradient that may already hold that of the residual path around it.
        let mut back = |part: usize, input: &Matrix, d_output: &Matrix, d_input: Option<Matrix>| {
            let mut d_input = d_input.unwrap_or_else(|| Matrix::zeros(input.height(), input.width));
            self.linears[part].backward(input, d_output, (&adapters[part], &mut gradients[part]), &mut d_input);
            d_input
        };
        let d_output_sum = self.output_norm.backward(trace.output_sum, d_output);
        let mut d_expanded = back(CONTRACT, &trace.activated, &d_output_sum, None);
        gelu_backward(trace.expanded, &mut d_expanded);
        let d_attended = back(EXPAND, &trace.attended, &d_expanded, Some(d_output_sum));

        let d_attended_sum = self.attention_norm.backward(trace.attended_sum, d_attended);
        let d_attention = back(MIX, &trace.attention.output, &d_attended_sum, None);
        let (d_queries, d_keys_and_values) = trace.attention.backward(&d_attention);
        let d_input = back(QUERY, &trace.input, &d_queries, Some(d_attended_sum));
        back(KEY_AND_VALUE, &trace.input, &d_keys_and_values, Some(d_input))
    }
}

/// The rows of each question, when all lie in one matrix with no padding.
fn end_to_end(questions: &[Vec<Token>]) -> Vec<Range<usize>> {
    let mut end = 0;
    let span = |tokens: &Vec<Token>| {
        end += tokens.len();
        end - tokens.len()..end
    };
    questions.iter().map(span).collect()
}
