//! A base with its adapters folded in, ready to give opinions.

use anyhow::Result;
use rayon::prelude::*;

use super::adapters::{Adapters, Head};
use super::base::Base;
use super::excerpt::{Excerpt, MAX_TOKENS};
use super::network::{Network, QUESTIONS_PER_PASS};
use super::tokenizer::Tokenizer;
use super::weights::Purpose;
use crate::model::thread::WholeThread;
use crate::model::{Opinion, sigmoid};

pub struct Tuned {
    tokenizer: Tokenizer,
    network: Network,
    subjective: Head,
    no_question: Option<Head>,
}

impl Tuned {
    pub fn new(base: Base, adapters: &Adapters) -> Result<Self> {
        Ok(Self {
            network: base.weights.network(
                adapters.precision,
                adapters.pooling,
                Purpose::Inference(&adapters.layers),
            )?,
            tokenizer: base.tokenizer,
            subjective: adapters.subjective.clone(),
            no_question: adapters.no_question.clone(),
        })
    }

    pub fn assess<A: Default + Sync>(&self, threads: &[&WholeThread<A>]) -> Result<Vec<Option<Opinion>>> {
        let opinion = |state: Vec<f32>| {
            let probability = |head: &Head| sigmoid(head.logit(&state)) as f32;
            let p_no_question = self.no_question.as_ref().map(probability);
            Opinion { p_subjective: probability(&self.subjective), p_no_question }
        };
        Ok(self.states(threads)?.into_iter().map(|state| state.map(opinion)).collect())
    }

    /// What the heads see of each question that can be read.
    pub fn states<A: Default + Sync>(&self, threads: &[&WholeThread<A>]) -> Result<Vec<Option<Vec<f32>>>> {
        let pass = |threads: &[&WholeThread<A>]| {
            let excerpts = threads.iter().map(|thread| Excerpt::new(thread, &self.tokenizer, MAX_TOKENS));
            let excerpts: Vec<_> = excerpts.collect::<Result<_>>()?;
            let questions = Vec::from_iter(excerpts.iter().flatten().map(|excerpt| excerpt.tokens(&self.tokenizer)));
            let (states, _) = self.network.forward(&questions, &[])?;
            let mut states = states.rows().map(Vec::from);
            Ok(Vec::from_iter(excerpts.into_iter().map(|excerpt| excerpt.and_then(|_| states.next()))))
        };
        Ok(threads.par_chunks(QUESTIONS_PER_PASS).map(pass).collect::<Result<Vec<_>>>()?.concat())
    }
}
