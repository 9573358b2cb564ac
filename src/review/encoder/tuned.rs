//! A base with its adapters folded in, ready to give opinions.

use anyhow::Result;
use rayon::prelude::*;

use super::adapters::Adapters;
use super::base::Base;
use super::excerpt::{Excerpt, MAX_TOKENS};
use super::exits::Exit;
use super::matrix::Matrix;
use super::network::Network;
use super::tokenizer::Tokenizer;
use super::weights::Purpose;
use crate::contract::Embedding;
use crate::model::thread::WholeThread;
use crate::model::{Opinion, sigmoid};

/// Enough to repay reading a layer's weights from memory, even after most have left.
const MAX_QUESTIONS_PER_PASS: usize = 32;

pub struct Tuned {
    tokenizer: Tokenizer,
    network: Network,
    /// From the lowest up. The last is on the top layer, and is always sure.
    exits: Vec<Exit>,
    /// Marks its embeddings: a checksum of their depth, and of the head, which any training changes.
    id: u32,
}

/// What the encoder made of a question.
#[derive(Default)]
pub struct Reading {
    /// The pooled output at the lowest exit, which every question reaches.
    pub state: Vec<f32>,
    /// In the order of `Adapters::heads`.
    pub logits: Vec<f64>,
}

impl Tuned {
    pub fn new(base: Base, adapters: &Adapters) -> Result<Self> {
        let network =
            base.weights.network(adapters.precision, adapters.pooling, Purpose::Inference(&adapters.layers))?;
        let top = Exit { depth: network.layers.len(), heads: adapters.heads().map(|it| (it.clone(), 0.0)).collect() };
        let exits = [&adapters.exits[..], &[top]].concat();
        let id = crc32fast::hash(&postcard::to_stdvec(&(exits[0].depth, &adapters.subjective.weights))?);
        Ok(Self { network, tokenizer: base.tokenizer, exits, id })
    }

    pub fn depth(&self) -> usize {
        self.network.layers.len()
    }

    pub fn assess<A: Default + Sync>(&self, threads: &[&WholeThread<A>]) -> Result<Vec<Option<Opinion>>> {
        let opinion = |Reading { state, logits }| {
            let probability = |&logit: &f64| sigmoid(logit) as f32;
            // A base that is too wide for an embedding still gives its opinion.
            let embedding = Embedding::new(self.id, &state).ok();
            Opinion { p_subjective: probability(&logits[0]), p_no_question: logits.get(1).map(probability), embedding }
        };
        Ok(self.read(threads)?.into_iter().map(|reading| reading.map(opinion)).collect())
    }

    /// Each question leaves at the first exit that is sure of it.
    pub fn read<A: Default + Sync>(&self, threads: &[&WholeThread<A>]) -> Result<Vec<Option<Reading>>> {
        let readings = self.climb(threads, Reading::default, |reading, depth, state| {
            if depth == self.exits[0].depth {
                reading.state = state.into();
            }
            let exit = self.exits.iter().find(|exit| exit.depth == depth);
            reading.logits = exit.and_then(|exit| exit.answer(state)).unwrap_or_default();
            reading.logits.is_empty()
        })?;
        // Not even the top layer is sure of log-odds that are not a number.
        Ok(readings.into_iter().map(|reading| reading.filter(|reading| !reading.logits.is_empty())).collect())
    }

    /// For each question, a row for its pooled output at each depth from `first` up.
    pub fn states_from(&self, first: usize, threads: &[&WholeThread]) -> Result<Vec<Option<Matrix>>> {
        self.climb(
            threads,
            || Matrix::zeros(0, self.network.words.width),
            |states, depth, state| {
                if depth >= first {
                    states.values.extend(state);
                }
                true
            },
        )
    }

    /// Gives each question that can be read a `new` result, which `goes_on` fills as in [`Network::climb`].
    fn climb<A: Default + Sync, T: Send>(
        &self,
        threads: &[&WholeThread<A>],
        new: impl Fn() -> T + Sync,
        goes_on: impl Fn(&mut T, usize, &[f32]) -> bool + Sync,
    ) -> Result<Vec<Option<T>>> {
        let pass = |threads: &[&WholeThread<A>]| {
            let excerpts = threads.iter().map(|thread| Excerpt::new(thread, &self.tokenizer, MAX_TOKENS));
            let excerpts: Vec<_> = excerpts.collect::<Result<_>>()?;
            let questions = Vec::from_iter(excerpts.iter().flatten().map(|excerpt| excerpt.tokens(&self.tokenizer)));
            let mut results = Vec::from_iter(questions.iter().map(|_| new()));
            self.network.climb(&questions, |question, depth, state| goes_on(&mut results[question], depth, state))?;
            let mut results = results.into_iter();
            Ok(Vec::from_iter(excerpts.into_iter().map(|excerpt| excerpt.and_then(|_| results.next()))))
        };
        let per_pass = threads.len().div_ceil(rayon::current_num_threads()).clamp(1, MAX_QUESTIONS_PER_PASS);
        let passes: Vec<_> = threads.par_chunks(per_pass).map(pass).collect::<Result<_>>()?;
        Ok(passes.into_iter().flatten().collect())
    }
}
