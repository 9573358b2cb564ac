//! What one of the papers' methods has learned, and its file.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::cotraining::Combine;
use super::features::{FeatureSet, Rarity, Recipe, Scratch, Space, Unit, Weighting, engine_feature};
use super::learners::Linear;
use crate::model::text::{Features, Zone};
use crate::model::thread::WholeThread;
use crate::model::{BASELINE_FORMAT, Base, Inputs, Model, rounded, sigmoid};

/// One view, or co-training's question view and answer view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub(super) views: Vec<UnitClassifier>,
    pub(super) combine: Combine,
}

/// A linear classifier of one unit, whose scores are log-odds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct UnitClassifier {
    pub recipe: Recipe,
    pub rarity: Rarity,
    pub linear: Linear,
}

impl UnitClassifier {
    /// `linear` was fitted in `space`.
    pub fn new(recipe: Recipe, space: Space, linear: Linear) -> Self {
        let mut weights = vec![0.0; recipe.dimensions()];
        space.vocabulary.iter().zip(linear.weights).for_each(|(&feature, weight)| weights[feature as usize] = weight);
        Self { recipe, rarity: space.rarity, linear: Linear { weights, ..linear } }
    }

    /// Nothing, if the thread has no text in this unit.
    pub fn score(&self, thread: &WholeThread, scratch: &mut Scratch) -> Option<f32> {
        let mut vector = self.recipe.count(thread, scratch);
        self.recipe.weigh(&mut vector, &self.rarity);
        (!vector.is_empty()).then(|| self.linear.score(&vector))
    }
}

impl Baseline {
    pub fn p_subjective(&self, thread: &WholeThread, scratch: &mut Scratch) -> f64 {
        // With no text at all, the first view's prior speaks.
        let scores = self
            .views
            .iter()
            .enumerate()
            .filter_map(|(place, view)| view.score(thread, scratch).or((place == 0).then_some(view.linear.bias)));
        rounded(sigmoid(self.combine.log_odds(scores).into()))
    }

    pub fn reads_question(&self) -> bool {
        self.views.iter().any(|view| view.recipe.unit.has_question())
    }

    pub fn reads_answers(&self) -> bool {
        self.views.iter().any(|view| view.recipe.unit != Unit::Question)
    }

    /// The same classifier as a model that the daemon can run, or what stands in the way.
    pub fn to_model(&self) -> Result<Model, &'static str> {
        let any = |test: fn(&Recipe) -> bool| self.views.iter().any(|view| test(&view.recipe));
        let obstacles = [
            (any(|recipe| recipe.features != FeatureSet::Engine), "it computes only `--features engine`"),
            (any(|recipe| recipe.weighting != Weighting::Tf), "it computes only `--weights tf`"),
            (any(|recipe| !recipe.heuristics.is_empty()), "it computes no `--heuristics`"),
            (!self.reads_question(), "it must route a question before any answer exists"),
            (any(|recipe| recipe.unit.answer_part() == Some(Unit::BestAns)), "it reads every answer, not the best one"),
            (self.views.len() > 1 && self.combine != Combine::Product, "it can only `--combine product`"),
        ];
        if let Some((_, obstacle)) = obstacles.into_iter().find(|obstacle| obstacle.0) {
            return Err(obstacle);
        }
        // The views read different zones, so at most one has a weight in each place.
        let weight = |zone: Zone, bucket: usize| {
            self.views.iter().map(|view| view.linear.weights[engine_feature(zone, bucket)]).sum()
        };
        let bias = |view: usize| self.views.get(view).map_or(0.0, |view| view.linear.bias);
        let mut model = Model { base: Base::quantise(weight, bias(0), bias(1)), ..Model::default() };
        model.fusion.weights[Inputs::ANSWERS] = f32::from(self.reads_answers());
        Ok(model)
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        BASELINE_FORMAT.encode(&(Features::fingerprint(), self))
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (fingerprint, baseline): (u64, Self) = BASELINE_FORMAT.decode(bytes)?;
        for UnitClassifier { recipe, linear, .. } in &baseline.views {
            let same_features = recipe.features != FeatureSet::Engine || fingerprint == Features::fingerprint();
            ensure!(same_features, "this baseline was trained with another tokeniser or hash");
            ensure!(linear.weights.len() == recipe.dimensions(), "this baseline's weights are incomplete");
        }
        Ok(baseline)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Classifier;
    use super::*;
    use crate::model::thread::Answer;
    use crate::settings::Settings;

    #[test]
    fn the_daemons_model_says_what_the_baseline_says() {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut view = |unit| {
            let recipe = Recipe::new(unit, FeatureSet::Engine);
            let thread = thread();
            let space = Space::new(&recipe, &[&thread]);
            let linear = Linear { weights: space.vocabulary.iter().map(|_| rng.f32() - 0.5).collect(), bias: 0.3 };
            UnitClassifier::new(recipe, space, linear)
        };
        for units in [&[Unit::Question][..], &[Unit::QAllans], &[Unit::Question, Unit::AllAns]] {
            let baseline =
                Baseline { views: units.iter().copied().map(&mut view).collect(), combine: Combine::Product };
            let [exact, rounded] = [Classifier::Baseline(baseline.clone(), ""), baseline.to_model().unwrap().into()]
                .map(|classifier| classifier.predict(&[&thread()], &Settings::default().signals)[0]);
            assert!((exact.question - rounded.question).abs() < 0.002, "{units:?}");
            assert!((exact.thread - rounded.thread).abs() < 0.002, "{units:?}");
            assert_eq!(exact.question == exact.thread, units == [Unit::Question]);
        }
    }

    fn thread() -> WholeThread {
        let answers = ["I love green tea.", "", "Black, black and no other"];
        let answers = answers.map(|body| Answer { body: body.into(), ..Answer::default() }).into();
        WholeThread {
            title: "Which tea?".into(),
            body: "I like tea. Do you?".into(),
            answers,
            ..WholeThread::default()
        }
    }
}
