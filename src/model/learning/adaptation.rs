//! Fits the fusion to a community with no labels: how much the counts weigh beside the base, and the views beside
//! each other. It is stacked regression (Breiman, 1996), with the answers and signals standing in for labels.

use super::label_model::{self, LabelModel, Sources};
use super::sample::{Moments, Score};
use crate::model::{Blend, Counts, Fusion, Inputs, Learned};

/// After this many lessons the fusion is halfway from its start to the community's own.
const HALFWAY: f64 = 300.0;

/// The spread of calibrated log-odds from counts alone.
const COUNTS_SPREAD: f64 = 2.5;

/// The bounds of the counts' part in a view.
const MIN_SHARE: f64 = 0.1;
const MAX_SHARE: f64 = 0.7;

/// Their part when they do as well as the base, or when no answers or signals tell. It is below a half since they
/// also foretell what has nothing to do with orientation, such as which topics draw crowds.
const EVEN_SHARE: f64 = 0.25;

/// How fast their part grows with their lead over the base, which runs from -0.5 to 0.5.
const SHARE_PER_LEAD: f64 = 2.5;

/// The regressions here are shrunk towards zero by as much as this many lessons.
const PRIOR_SAMPLES: f64 = 20.0;

/// Where base and counts together foretell less than this of the answers and signals, neither has a lead.
const MIN_FORESIGHT: f64 = 0.05;

/// Weights that were trained on labels keep this share of their say, however many lessons come.
const TRAINED_SAY: f64 = 0.5;

/// Where there are answers the views overlap, so each counts for less than it would alone.
const QUESTION_WEIGHT: f64 = 0.65;
const HINDSIGHT_WEIGHT: f64 = 0.4;

/// Moves from the fusion that the model came with towards the community's own, as lessons add up.
pub fn adapt(start: &Fusion, learned: &Learned, moments: &Moments, labeller: &LabelModel, sources: Sources) -> Fusion {
    let spreads = labeller.spreads;
    let share = if sources.base { counts_share(learned, moments, labeller) } else { 1.0 };
    let progress = moments.count() / (moments.count() + HALFWAY);
    let towards = |from: f32, to: f64, progress| between(from.into(), to, progress) as f32;
    let blend = |from: Blend, base_spread: f64, counts_spread: f64| {
        let spread = between(base_spread, COUNTS_SPREAD, share);
        let blend = Blend {
            base: towards(from.base, (1.0 - share) * spread / base_spread, progress),
            learned: towards(from.learned, share * spread / counts_spread, progress),
            bias: towards(from.bias, 0.0, progress),
        };
        (blend, spread)
    };
    let (mut question, question_spread) = blend(start.question, spreads.question_base, spreads.question_counts);
    let (answers, answer_spread) = blend(start.answers, spreads.answer_base, spreads.answer_counts);

    // Lopsided counts score nearly everything as their larger class. A base outweighs them then. Without one, their
    // zero is moved to where they score a thread whose label leans neither way.
    if !sources.base {
        let lopsidedness = 1.0 - evenness(&learned.question_counts);
        question.bias -= question.learned * (lopsidedness * neutral_score(moments, labeller)) as f32;
    }

    let mut weights = [0.0; Inputs::COUNT];
    weights[Inputs::QUESTION] = QUESTION_WEIGHT - 1.0;
    weights[Inputs::ANSWERS] = HINDSIGHT_WEIGHT * question_spread / answer_spread;
    for (place, input) in label_model::social_inputs() {
        weights[input] = HINDSIGHT_WEIGHT * question_spread * labeller.social.weight(place);
    }
    let progress = if sources.base { progress * (1.0 - TRAINED_SAY) } else { progress };
    let weights = std::array::from_fn(|input| towards(start.weights[input], weights[input], progress));
    Fusion { weights, question, answers }
}

/// The counts' part of a view. It grows as they beat the base at foretelling the answers and signals of new threads.
fn counts_share(learned: &Learned, moments: &Moments, labeller: &LabelModel) -> f64 {
    let base = Score::QUESTION_BASE * labeller.spreads.question_base.recip();
    let counts = Score::QUESTION_COUNTS * labeller.spreads.question_counts.recip();
    let [base, counts] = moments.regress(labeller.hindsight, [base, counts], [0.0; 2], PRIOR_SAMPLES);
    let lead = if base + counts > MIN_FORESIGHT { counts / (base + counts) - 0.5 } else { 0.0 };
    let share = (EVEN_SHARE + SHARE_PER_LEAD * lead).clamp(MIN_SHARE, MAX_SHARE);
    // Naive Bayes is a poor judge of a class that it has hardly seen.
    share * evenness(&learned.question_counts)
}

/// The intercept of a regression of the question's counts on the lean of its weak label.
fn neutral_score(moments: &Moments, labeller: &LabelModel) -> f64 {
    let [lean, _] = labeller.teachers;
    let [slope] = moments.regress(Score::QUESTION_COUNTS, [lean], [0.0], PRIOR_SAMPLES);
    moments.mean(Score::QUESTION_COUNTS) - slope * moments.mean(lean)
}

/// One where both classes were taught equally, and zero where only one was: the Gini impurity over its maximum.
fn evenness(counts: &Counts) -> f64 {
    let subjective = counts.subjective_share().unwrap_or(0.0);
    subjective * (1.0 - subjective) / (0.5 * 0.5)
}

fn between(from: f64, to: f64, progress: f64) -> f64 {
    from + (to - from) * progress
}
