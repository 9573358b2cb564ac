//! Fine-tuning: Adam on the adapters and the head, then calibration on questions that were held back.

use anyhow::{Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;

use super::adapters::Adapters;
use super::base::Base;
use super::excerpt::Excerpt;
use super::matrix::{Matrix, add_scaled, dot};
use super::network::QUESTIONS_PER_PASS;
use super::wordpiece::Token;
use crate::contract::Orientation;
use crate::model::sigmoid;
use crate::settings::EncoderSettings;
use crate::telemetry::progress;
use crate::threads::Thread;
use crate::training::regression::{self, Point};

/// Fewer than the encoder reads in use, to save time.
const TRAINING_TOKENS: usize = 80;
const QUESTIONS_PER_STEP: usize = 2 * QUESTIONS_PER_PASS;
const WARM_UP_SHARE: f32 = 0.06;
const WORD_DROPOUT: f32 = 0.08;
/// Many platforms send no category or tags, so the encoder must not lean on them.
const TOPIC_DROPOUT: f32 = 0.3;
const HOLD_BACK_ONE_IN: u32 = 32;

/// A thread, and the probability that its question is subjective.
type Example<'a> = (&'a Thread, f32);

/// The bytes of an encoder file. The same examples in the same order give the same file on the same kind of processor.
pub fn train(examples: &[Example], settings: &EncoderSettings) -> Result<Vec<u8>> {
    let (mut base, mut random) = (Base::load(settings)?, Rng::with_seed(1));
    let mut adapters = match settings.fresh {
        true => Adapters::untrained(&base, &mut random),
        false => Adapters::load(settings.path())?,
    };
    adapters.check(&base)?;
    let (held_back, examples): (Vec<Example>, Vec<Example>) =
        examples.iter().partition(|(thread, _)| is_held_back(thread));
    let mut excerpts: Vec<_> = examples
        .par_iter()
        .map(|&(thread, target)| (Excerpt::new(thread, &base.wordpiece, TRAINING_TOKENS), target))
        .collect();

    let steps = settings.epochs * excerpts.len().div_ceil(QUESTIONS_PER_STEP);
    let (mut adam, bar) = (Adam::new(&adapters), progress("Fine-tuning", Some(steps as u64)));
    for epoch in 1..=settings.epochs {
        random.shuffle(&mut excerpts);
        let mut epoch_loss = 0.0;
        for batch in excerpts.chunks(QUESTIONS_PER_STEP) {
            let draw =
                |(excerpt, target): &(Excerpt, f32)| (thin(excerpt, &mut random).tokens(&base.wordpiece), *target);
            let (questions, targets): (Vec<_>, Vec<_>) = batch.iter().map(draw).unzip();
            let (gradient, loss) = batch_gradient(&base, &adapters, &questions, &targets);
            ensure!(loss.is_finite(), "training diverged: lower encoder.learning_rate");
            let done = (adam.steps as f32 + 0.5) / steps as f32;
            let schedule = (done / WARM_UP_SHARE).min((1.0 - done) / (1.0 - WARM_UP_SHARE));
            adam.step(&mut adapters, &gradient, settings.learning_rate * schedule);
            epoch_loss += loss * batch.len() as f64 / excerpts.len() as f64;
            bar.inc(1);
        }
        bar.suspend(|| eprintln!("epoch {epoch} of {}: loss {epoch_loss:.3}", settings.epochs));
    }
    base.network.merge(&adapters);
    calibrate(&base, &mut adapters, &held_back);
    adapters.check(&base)?;
    adapters.to_bytes()
}

/// Decided by the text, so that a repeated question, or a later round of training, never leaks into calibration.
fn is_held_back(thread: &Thread) -> bool {
    let text = if thread.title.is_empty() { &thread.body } else { &thread.title };
    murmur2::murmur2(text.as_bytes(), 0).is_multiple_of(HOLD_BACK_ONE_IN)
}

fn thin(excerpt: &Excerpt, random: &mut Rng) -> Excerpt {
    let mut thinned = excerpt.clone();
    thinned.body.retain(|_| random.f32() >= WORD_DROPOUT);
    if random.f32() < TOPIC_DROPOUT {
        thinned.topic.clear();
    }
    thinned
}

/// The mean cross-entropy and its gradient. Passes are summed in order, so the number of cores changes nothing.
fn batch_gradient(base: &Base, adapters: &Adapters, questions: &[Vec<Token>], targets: &[f32]) -> (Adapters, f64) {
    let passes: Vec<_> = questions
        .par_chunks(QUESTIONS_PER_PASS)
        .zip(targets.par_chunks(QUESTIONS_PER_PASS))
        .map(|(questions, targets)| pass_gradient(base, adapters, questions, targets))
        .collect();
    let (mut mean, mut mean_loss, share) = (adapters.zeroed(), 0.0, 1.0 / questions.len() as f32);
    for (gradient, loss) in passes {
        mean.parameters_mut().zip(gradient.parameters()).for_each(|(mean, values)| add_scaled(mean, share, values));
        mean_loss += f64::from(share) * loss;
    }
    (mean, mean_loss)
}

fn pass_gradient(base: &Base, adapters: &Adapters, questions: &[Vec<Token>], targets: &[f32]) -> (Adapters, f64) {
    let (states, traces) = base.network.forward(questions, &adapters.layers);
    let (mut gradient, mut loss) = (adapters.zeroed(), 0.0);
    let mut d_states = Matrix::zeros(states.height(), states.width);
    for ((state, d_state), target) in states.rows().zip(d_states.rows_mut()).zip(targets) {
        let (logit, target) = (adapters.logit(state), f64::from(*target));
        loss += logit.max(0.0) - logit * target + (-logit.abs()).exp().ln_1p();
        let error = (sigmoid(logit) - target) as f32;
        add_scaled(&mut gradient.head, error, state);
        gradient.bias[0] += error;
        add_scaled(d_state, error, &adapters.head);
    }
    base.network.backward(traces, d_states, &adapters.layers, &mut gradient.layers);
    (gradient, loss)
}

/// Temperature scaling (Guo et al., 2017), folded into the head. The ridge keeps a few questions from moving it far.
fn calibrate(merged: &Base, adapters: &mut Adapters, held_back: &[Example]) {
    let embeddings = merged.embed(&Vec::from_iter(held_back.iter().map(|&(thread, _)| thread)));
    let points = embeddings.iter().zip(held_back).map(|(embedding, &(_, target))| {
        let offset = adapters.logit(&embedding.state);
        let target = f64::from(Orientation::of(target.into()) == Orientation::Subjective);
        Point { offset, inputs: [offset], target, weight: 1.0 }
    });
    let [stretch] = regression::fit(&Vec::from_iter(points), 10.0);
    adapters.head.iter_mut().chain(&mut adapters.bias).for_each(|weight| *weight *= 1.0 + stretch as f32);
}

/// Adam (Kingma and Ba, 2015), with the gradient clipped to unit length.
struct Adam {
    mean: Adapters,
    square: Adapters,
    steps: i32,
}

impl Adam {
    const MEAN_DECAY: f32 = 0.9;
    const SQUARE_DECAY: f32 = 0.99;

    fn new(adapters: &Adapters) -> Self {
        Self { mean: adapters.zeroed(), square: adapters.zeroed(), steps: 0 }
    }

    fn step(&mut self, adapters: &mut Adapters, gradient: &Adapters, rate: f32) {
        self.steps += 1;
        let clip = gradient.parameters().map(|values| dot(values, values)).sum::<f32>().sqrt().max(1.0).recip();
        let rate =
            rate * (1.0 - Self::SQUARE_DECAY.powi(self.steps)).sqrt() / (1.0 - Self::MEAN_DECAY.powi(self.steps));
        let moments = self.mean.parameters_mut().zip(self.square.parameters_mut());
        for ((weights, slopes), (means, squares)) in adapters.parameters_mut().zip(gradient.parameters()).zip(moments) {
            for ((weight, slope), (mean, square)) in weights.iter_mut().zip(slopes).zip(means.iter_mut().zip(squares)) {
                let slope = clip * slope;
                *mean += (1.0 - Self::MEAN_DECAY) * (slope - *mean);
                *square += (1.0 - Self::SQUARE_DECAY) * (slope * slope - *square);
                *weight -= rate * *mean / (square.sqrt() + 1e-8);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    #[test]
    fn the_gradient_matches_finite_differences() {
        let (base, mut random) = (Base::load(&Settings::default().encoder).unwrap(), Rng::with_seed(7));
        let mut adapters = Adapters::untrained(&base, &mut random);
        adapters.parameters_mut().flatten().for_each(|value| *value += 0.1 * (random.f32() - 0.5));
        let questions = ["Which tea is best?", "Why is the sky blue at noon?"].map(|text| base.tokens(text));
        let gradient_at = |adapters: &Adapters| batch_gradient(&base, adapters, &questions, &[1.0, 0.2]);
        let (gradient, _) = gradient_at(&adapters);

        // The top layer, which is computed differently, the bottom one, which all else lies above, and the head.
        for (index, slopes) in gradient.parameters().enumerate().filter(|(index, _)| !(10..50).contains(index)) {
            let length = dot(slopes, slopes).sqrt();
            let loss_at = |step: f32| {
                let mut moved = adapters.clone();
                add_scaled(moved.parameters_mut().nth(index).unwrap(), step / length, slopes);
                gradient_at(&moved).1
            };
            let measured = (loss_at(0.01) - loss_at(-0.01)) / 0.02;
            assert!((measured / f64::from(length) - 1.0).abs() < 0.03, "tensor {index}: {measured} against {length}");
        }
    }
}
