//! Fine-tuning: Adam on the adapters and the heads, calibration on posts that were held back, and then the exits.

use anyhow::{Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;

use super::adam::Adam;
use super::adapters::{Adapters, Head};
use super::base::Base;
use super::excerpt::Excerpt;
use super::matrix::{Matrix, add_scaled};
use super::network::Network;
use super::slot::Slot;
use super::tokenizer::{Token, Tokenizer};
use super::tuned::Tuned;
use super::weights::Purpose;
use super::{exits, file};
use crate::contract::Orientation;
use crate::intake::{Labels, require_both_labels};
use crate::model::regression::{self, Point};
use crate::model::sigmoid;
use crate::model::thread::WholeThread;
use crate::settings::EncoderSettings;
use crate::telemetry::progress;

/// Fewer than the encoder reads in use, to save time.
const TRAINING_TOKENS: usize = 80;
/// Enough to repay reading the weights from memory. Each step has two passes, and so can use two cores.
const QUESTIONS_PER_PASS: usize = 8;
const QUESTIONS_PER_STEP: usize = 2 * QUESTIONS_PER_PASS;
const WARM_UP_SHARE: f32 = 0.06;
const WORD_DROPOUT: f32 = 0.08;
/// Many platforms send no category or tags, and each has its own, so the encoder must not lean on them.
const TOPIC_DROPOUT: f32 = 0.5;
const HOLD_BACK_ONE_IN: u32 = 32;
/// Keeps a few held-back posts from moving the temperature far.
const CALIBRATION_RIDGE: f64 = 10.0;

/// What each head should say of a post, in the order of `Adapters::heads`. A head with no target learns nothing.
type Targets = [Option<f32>; 2];

/// The bytes of an encoder file. The same threads in the same order give the same file on the same kind of processor.
pub fn train(
    threads: &[WholeThread],
    labels: &Labels,
    settings: &EncoderSettings,
    is_english: bool,
) -> Result<Vec<u8>> {
    if settings.epochs > 0 {
        require_both_labels(threads.iter().filter_map(|thread| labels.target(thread)))?;
    }
    let mut random = Rng::with_seed(1);
    let (base, mut adapters) = starting_point(settings, is_english, &mut random)?;
    // They imitate weights that are about to change.
    adapters.exits.clear();
    let tuned = match settings.epochs {
        0 => Tuned::new(base, &adapters)?,
        _ => tune(base, &mut adapters, (threads, labels), settings, &mut random)?,
    };
    adapters.exits = exits::fit(&tuned, &adapters, threads)?;
    file::encode(&adapters)
}

/// Gives the network as it will run, though with the heads that it had before calibration.
fn tune(
    base: Base,
    adapters: &mut Adapters,
    (threads, labels): (&[WholeThread], &Labels),
    settings: &EncoderSettings,
    random: &mut Rng,
) -> Result<Tuned> {
    // Labels that never say `no_question` would only teach the encoder to forget such posts.
    let teaches_no_question = threads.iter().any(|thread| labels.asks_nothing(thread));
    if teaches_no_question {
        adapters.no_question.get_or_insert_with(|| Head::untrained(base.weights.config.hidden_size));
    }
    let examples = threads.iter().filter_map(|thread| match labels.target(thread) {
        Some(p_subjective) => Some((thread, [Some(p_subjective), teaches_no_question.then_some(0.0)])),
        None => labels.asks_nothing(thread).then_some((thread, [None, Some(1.0)])),
    });
    let (held_back, examples): (Vec<_>, Vec<_>) = examples.partition(|(thread, _)| is_held_back(thread));
    fit(&base, adapters, &examples, settings, random)?;
    // Calibration sees the weights as the file rounds them.
    *adapters = file::decode(&file::encode(adapters)?)?;
    adapters.check(&base)?;
    let tuned = Tuned::new(base, adapters)?;
    calibrate(&tuned, adapters, &held_back)?;
    Ok(tuned)
}

fn starting_point(settings: &EncoderSettings, is_english: bool, random: &mut Rng) -> Result<(Base, Adapters)> {
    if settings.fresh {
        let base = Base::load(settings, is_english)?;
        let adapters = Adapters::untrained(&base, random);
        return Ok((base, adapters));
    }
    let slot = Slot::new(settings, is_english);
    let candidates = slot.candidates()?;
    Base::load_for(&slot, &candidates).map(|(base, adapters)| (base, adapters.clone()))
}

/// Decided by the text, so that a repeated question, or a later round of training, never leaks into calibration.
fn is_held_back(thread: &WholeThread) -> bool {
    let text = if thread.title.is_empty() { &thread.body } else { &thread.title };
    murmur2::murmur2(text.as_bytes(), 0).is_multiple_of(HOLD_BACK_ONE_IN)
}

fn fit(
    base: &Base,
    adapters: &mut Adapters,
    examples: &[(&WholeThread, Targets)],
    settings: &EncoderSettings,
    random: &mut Rng,
) -> Result<()> {
    let mut excerpts = Vec::new();
    for &(thread, targets) in examples {
        excerpts.extend(Excerpt::new(thread, &base.tokenizer, TRAINING_TOKENS)?.map(|excerpt| (excerpt, targets)));
    }
    ensure!(!excerpts.is_empty(), "the base can read none of these posts: for other languages, add --multilingual");
    if excerpts.len() < examples.len() {
        eprintln!("Left out {} posts that the base cannot read.", examples.len() - excerpts.len());
    }
    let network = base.weights.network(adapters.precision, adapters.pooling, Purpose::Training)?;
    let steps = settings.epochs * excerpts.len().div_ceil(QUESTIONS_PER_STEP);
    let (mut adam, bar) = (Adam::new(adapters), progress("Fine-tuning", Some(steps as u64)));
    for epoch in 1..=settings.epochs {
        random.shuffle(&mut excerpts);
        let mut epoch_loss = 0.0;
        for batch in excerpts.chunks(QUESTIONS_PER_STEP) {
            let draw = |(excerpt, targets): &(Excerpt, Targets)| (thin(excerpt, &base.tokenizer, random), *targets);
            let (questions, targets): (Vec<_>, Vec<_>) = batch.iter().map(draw).unzip();
            let (gradient, loss) = batch_gradient(&network, adapters, &questions, &targets)?;
            ensure!(loss.is_finite(), "training diverged: lower encoder.learning_rate");
            let done = (adam.steps as f32 + 0.5) / steps as f32;
            let schedule = (done / WARM_UP_SHARE).min((1.0 - done) / (1.0 - WARM_UP_SHARE));
            adam.step(adapters, &gradient, settings.learning_rate * schedule);
            epoch_loss += loss * batch.len() as f64 / excerpts.len() as f64;
            bar.inc(1);
        }
        bar.suspend(|| eprintln!("epoch {epoch} of {}: loss {epoch_loss:.3}", settings.epochs));
    }
    Ok(())
}

fn thin(excerpt: &Excerpt, tokenizer: &Tokenizer, random: &mut Rng) -> Vec<Token> {
    let mut thinned = excerpt.clone();
    thinned.body.retain(|_| random.f32() >= WORD_DROPOUT);
    if random.f32() < TOPIC_DROPOUT {
        thinned.topic.clear();
    }
    thinned.tokens(tokenizer)
}

/// The mean cross-entropy and its gradient. Passes are summed in order, so the number of cores changes nothing.
fn batch_gradient(
    network: &Network,
    adapters: &Adapters,
    questions: &[Vec<Token>],
    targets: &[Targets],
) -> Result<(Adapters, f64)> {
    let passes: Vec<_> = questions
        .par_chunks(QUESTIONS_PER_PASS)
        .zip(targets.par_chunks(QUESTIONS_PER_PASS))
        .map(|(questions, targets)| pass_gradient(network, adapters, questions, targets))
        .collect::<Result<_>>()?;
    let (mut mean, mut mean_loss, share) = (adapters.zeroed(), 0.0, 1.0 / questions.len() as f32);
    for (gradient, loss) in passes {
        mean.parameters_mut().zip(gradient.parameters()).for_each(|(mean, values)| add_scaled(mean, share, values));
        mean_loss += f64::from(share) * loss;
    }
    Ok((mean, mean_loss))
}

fn pass_gradient(
    network: &Network,
    adapters: &Adapters,
    questions: &[Vec<Token>],
    targets: &[Targets],
) -> Result<(Adapters, f64)> {
    let (states, traces) = network.forward(questions, &adapters.layers)?;
    let (mut gradient, mut loss) = (adapters.zeroed(), 0.0);
    let mut d_states = Matrix::zeros(states.height(), states.width);
    for ((state, d_state), targets) in states.rows().zip(d_states.rows_mut()).zip(targets) {
        for ((head, d_head), target) in adapters.heads().zip(gradient.heads_mut()).zip(targets) {
            let Some(target) = target.map(f64::from) else { continue };
            let logit = head.logit(state);
            loss += logit.max(0.0) - logit * target + (-logit.abs()).exp().ln_1p();
            let error = (sigmoid(logit) - target) as f32;
            add_scaled(&mut d_head.weights, error, state);
            d_head.bias[0] += error;
            add_scaled(d_state, error, &head.weights);
        }
    }
    network.backward(questions, traces, &d_states, (&adapters.layers, &mut gradient.layers));
    Ok((gradient, loss))
}

/// Temperature scaling (Guo et al., 2017), folded into each head.
fn calibrate(tuned: &Tuned, adapters: &mut Adapters, held_back: &[(&WholeThread, Targets)]) -> Result<()> {
    let readings = tuned.read(&Vec::from_iter(held_back.iter().map(|&(thread, _)| thread)))?;
    for (index, head) in adapters.heads_mut().enumerate() {
        let points = readings.iter().zip(held_back).filter_map(|(reading, (_, targets))| {
            let offset = head.logit(&reading.as_ref()?.state);
            let target = f64::from(Orientation::of(targets[index]?.into()) == Orientation::Subjective);
            Some(Point { offset, inputs: [offset], target, weight: 1.0 })
        });
        let [stretch] = regression::fit(&Vec::from_iter(points), CALIBRATION_RIDGE);
        head.weights.iter_mut().chain(&mut head.bias).for_each(|weight| *weight *= 1.0 + stretch as f32);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::review::encoder::linear::Precision;
    use crate::review::encoder::matrix::dot;
    use crate::settings::Settings;

    #[test]
    fn the_gradient_matches_finite_differences_and_survives_rounding() {
        let (base, mut random) = (Base::load(&Settings::default().encoder, true).unwrap(), Rng::with_seed(7));
        let mut adapters = Adapters::untrained(&base, &mut random);
        adapters.no_question = Some(adapters.subjective.clone());
        adapters.parameters_mut().flatten().for_each(|value| *value += 0.1 * (random.f32() - 0.5));
        let questions = ["Which tea is best?", "The sky is blue at noon."].map(|text| base.tokens(text).unwrap());
        let targets = [[Some(0.8), Some(0.0)], [None, Some(1.0)]];
        let [exact, rounding] = [Precision::Float, Precision::Integer]
            .map(|precision| base.weights.network(precision, adapters.pooling, Purpose::Training).unwrap());
        let gradient_at =
            |network, adapters: &Adapters| batch_gradient(network, adapters, &questions, &targets).unwrap();
        let ((gradient, _), (rounded, _)) = (gradient_at(&exact, &adapters), gradient_at(&rounding, &adapters));

        // The top layer, the bottom one, which all else lies above, and the heads.
        let tensors = gradient.parameters().zip(rounded.parameters()).enumerate();
        for (index, (slopes, rounded)) in tensors.filter(|(index, _)| !(10..80).contains(index)) {
            let length = dot(slopes, slopes).sqrt();
            let loss_at = |step: f32| {
                let mut moved = adapters.clone();
                add_scaled(moved.parameters_mut().nth(index).unwrap(), step / length, slopes);
                gradient_at(&exact, &moved).1
            };
            let measured = (loss_at(0.01) - loss_at(-0.01)) / 0.02;
            assert!((measured / f64::from(length) - 1.0).abs() < 0.03, "tensor {index}: {measured} against {length}");
            let cosine = dot(slopes, rounded) / (length * dot(rounded, rounded).sqrt());
            assert!(cosine > 0.9, "tensor {index}: {cosine}");
        }
    }
}
