//! BERT (Devlin et al., 2019): the forward pass, and the backward pass that trains its adapters.

use std::ops::Range;

use super::adapters::{Adapters, LayerAdapters};
use super::attention::Attention;
use super::matrix::{Matrix, add_scaled};
use super::ops::{Linear, Norm, gelu, gelu_backward};
use super::wordpiece::Token;

/// Enough to repay reading the weights from memory, and few enough for their states to stay in cache.
pub const QUESTIONS_PER_PASS: usize = 8;

pub struct Network {
    pub words: Matrix,
    pub positions: Matrix,
    pub norm: Norm,
    pub layers: Vec<Layer>,
}

pub struct Layer {
    /// In the order of the constants below.
    pub linears: [Linear; LINEARS],
    pub attention_norm: Norm,
    pub output_norm: Norm,
    pub head_count: usize,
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
    /// The rows of `input` that the layer gave an output for, and their values.
    asking_rows: Vec<usize>,
    asking: Matrix,
    attention: Attention,
    attended_sum: Matrix,
    attended: Matrix,
    expanded: Matrix,
    activated: Matrix,
    output_sum: Matrix,
}

impl Network {
    pub fn width(&self) -> usize {
        self.words.width
    }

    pub fn merge(&mut self, adapters: &Adapters) {
        for (layer, adapters) in self.layers.iter_mut().rev().zip(&adapters.layers) {
            layer.linears.iter_mut().zip(adapters).for_each(|(linear, adapter)| linear.merge(adapter));
        }
    }

    /// One row per question: the last layer's state at its first token. With adapters, each layer leaves a trace.
    pub fn forward(&self, questions: &[Vec<Token>], adapters: &[LayerAdapters]) -> (Matrix, Vec<Trace>) {
        let tokens = end_to_end(questions.iter().map(Vec::len));
        let mut states = self.embed(questions);
        let mut traces = Vec::new();
        for (layers_above, layer) in self.layers.iter().rev().enumerate().rev() {
            // Only first tokens are read from the top layer, so it skips five sixths of its work.
            let askers = end_to_end(tokens.iter().map(|span| if layers_above == 0 { 1 } else { span.len() }));
            let (output, trace) = layer.forward(states, &tokens, &askers, adapters.get(layers_above));
            states = output;
            traces.extend(trace);
        }
        (states, traces)
    }

    /// Adds to `gradients` what follows from `d_states`, the gradient of `forward`'s result.
    pub fn backward(
        &self,
        traces: Vec<Trace>,
        mut d_states: Matrix,
        adapters: &[LayerAdapters],
        gradients: &mut [LayerAdapters],
    ) {
        let downwards = self.layers.iter().rev().zip(traces.into_iter().rev());
        for ((layer, trace), (adapters, gradients)) in downwards.zip(adapters.iter().zip(gradients)) {
            d_states = layer.backward(trace, d_states, adapters, gradients);
        }
    }

    fn embed(&self, questions: &[Vec<Token>]) -> Matrix {
        let mut states = Matrix::zeros(questions.iter().map(Vec::len).sum(), self.width());
        let tokens = questions.iter().flat_map(|tokens| tokens.iter().enumerate());
        for (state, (position, &token)) in states.rows_mut().zip(tokens) {
            state.copy_from_slice(self.words.row(token as usize));
            add_scaled(state, 1.0, self.positions.row(position));
        }
        self.norm.forward(&states)
    }
}

impl Layer {
    fn forward(
        &self,
        input: Matrix,
        tokens: &[Range<usize>],
        askers: &[Range<usize>],
        adapters: Option<&LayerAdapters>,
    ) -> (Matrix, Option<Trace>) {
        let apply = |part: usize, input: &Matrix| self.linears[part].forward(input, adapters.map(|all| &all[part]));
        let asking_rows: Vec<usize> =
            tokens.iter().zip(askers).flat_map(|(tokens, askers)| tokens.clone().take(askers.len())).collect();
        let asking = input.select(&asking_rows);
        let attention = Attention::forward(
            (apply(QUERY, &asking), askers),
            (apply(KEY_AND_VALUE, &input), tokens),
            self.head_count,
        );
        let mut attended_sum = apply(MIX, &attention.output);
        add_scaled(&mut attended_sum.values, 1.0, &asking.values);
        let attended = self.attention_norm.forward(&attended_sum);

        let mut activated = apply(EXPAND, &attended);
        let expanded = adapters.map(|_| activated.clone());
        gelu(&mut activated);
        let mut output_sum = apply(CONTRACT, &activated);
        add_scaled(&mut output_sum.values, 1.0, &attended.values);
        let output = self.output_norm.forward(&output_sum);

        let trace = expanded.map(|expanded| Trace {
            input,
            asking_rows,
            asking,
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
        let mut back = |part: usize, input: &Matrix, d_output: &Matrix, residual: Option<&Matrix>| {
            let mut d_input = residual.cloned().unwrap_or_else(|| Matrix::zeros(input.height(), input.width));
            self.linears[part].backward(input, d_output, (&adapters[part], &mut gradients[part]), &mut d_input);
            d_input
        };
        let d_output_sum = self.output_norm.backward(trace.output_sum, d_output);
        let mut d_expanded = back(CONTRACT, &trace.activated, &d_output_sum, None);
        gelu_backward(trace.expanded, &mut d_expanded);
        let d_attended = back(EXPAND, &trace.attended, &d_expanded, Some(&d_output_sum));

        let d_attended_sum = self.attention_norm.backward(trace.attended_sum, d_attended);
        let d_attention = back(MIX, &trace.attention.output, &d_attended_sum, None);
        let (d_queries, d_keys_and_values) = trace.attention.backward(&d_attention);
        let d_asking = back(QUERY, &trace.asking, &d_queries, Some(&d_attended_sum));
        let mut d_input = back(KEY_AND_VALUE, &trace.input, &d_keys_and_values, None);
        for (&index, d_row) in trace.asking_rows.iter().zip(d_asking.rows()) {
            add_scaled(d_input.row_mut(index), 1.0, d_row);
        }
        d_input
    }
}

fn end_to_end(lengths: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let mut end = 0;
    lengths
        .map(|length| {
            end += length;
            end - length..end
        })
        .collect()
}
