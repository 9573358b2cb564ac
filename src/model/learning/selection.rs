//! Weighs labels by who gave them and how their questions were chosen.
//!
//! Moderators label mostly mistakes, or only one class. Taken at face value, such labels say that every route is wrong,
//! and a model that is fitted to them routes backwards. So they are treated as a case-control sample (Prentice and
//! Pyke, 1979), with a stratum for each route that the shipped models give. Threads that nobody corrected stand in for
//! missing controls. Any excess of one class that is left is put down to the choice, and teaches nothing.

use super::examples::{Contest, Example, Examples, Labelled};
use crate::contract::{Judge, LabelOrigin, Orientation};
use crate::model::regression::{self, Point};
use crate::model::sigmoid;

/// A language model's label counts for this much of a person's.
const TEACHER_WEIGHT: f64 = 0.5;

/// A route is taken to be right this many times for each time that it is wrong.
const USUAL_ODDS: f64 = 4.0;

/// Labels that were drawn at random seldom differ from the shipped models by more log-odds than this, on the whole.
const MAX_HONEST_SHIFT: f64 = 1.25;

/// It only keeps the shift finite where all labels are alike.
const SHIFT_RIDGE: f64 = 0.01;

/// A model's mistakes are mostly near its threshold, with a mean confidence below this. Corrections of far surer routes
/// are no choice of mistakes: the community draws the line elsewhere. The margin shrinks with the root of their number.
const MISTAKES_CONFIDENCE: f64 = 0.8;
const CONFIDENCE_MARGIN: f64 = 0.4;

/// Each class is weighted by its share to the power of minus this. At zero the fit serves accuracy and starves the
/// rare class, and at one it treats both as equally common. Halfway serves macro-F1.
const BALANCING: f64 = 0.5;

/// Picked questions come from both sides of the threshold in turn, so their mix understates how rare a class is.
const PICKED_BALANCING: f64 = 1.0;

pub struct Weighted<'a> {
    pub example: &'a Example,
    pub label: Orientation,
    pub weight: f64,
    /// The log-odds of subjective that are due to how it was chosen. A fit adds them to its offset.
    pub shift: f64,
    /// Whether its question was chosen with no regard to the right answer, so that it tells how common a class is.
    pub sets_balance: bool,
}

impl<'a> Weighted<'a> {
    fn new(example: &'a Example, label: Orientation, weight: f64) -> Self {
        Self { example, label, weight, shift: 0.0, sets_balance: false }
    }

    pub fn target(&self) -> f64 {
        f64::from(self.label == Orientation::Subjective)
    }
}

impl Example {
    /// Nothing if there is no base and no assessment.
    fn shipped_route(&self) -> Option<Orientation> {
        let log_odds = self.shipped_log_odds();
        (log_odds != 0.0).then(|| Orientation::of(sigmoid(log_odds)))
    }
}

impl Labelled {
    fn is_moderators(&self) -> bool {
        self.origin == LabelOrigin::Moderator
    }

    fn is_correction(&self) -> bool {
        self.is_moderators() && self.label != self.example.routed
    }

    fn trust(&self) -> f64 {
        if self.origin.judge() == Judge::Teacher { TEACHER_WEIGHT } else { 1.0 }
    }
}

impl Examples {
    /// The labels among the examples that are `wanted`, weighted to stand for the community's questions.
    pub fn sample(&self, wanted: impl Fn(&Example) -> bool) -> Vec<Weighted<'_>> {
        let (mut sample, mut strata) = (Vec::new(), [Vec::new(), Vec::new()]);
        // Where nearly all labels are corrections, one that sides with the shipped models was still chosen as a mistake,
        // and must not pass for a confirmation.
        let corrections = self.corrections();
        let are_chosen = corrections > USUAL_ODDS * (self.labelled.len() as f64 - corrections + 1.0);
        let misleads = |it: &Labelled| are_chosen && it.is_correction() && it.example.shipped_route() == Some(it.label);
        for labelled in self.labelled.iter().filter(|labelled| wanted(&labelled.example) && !misleads(labelled)) {
            let weighted = Weighted::new(&labelled.example, labelled.label, labelled.trust());
            match labelled.example.shipped_route().filter(|_| labelled.is_moderators()) {
                Some(route) => strata[route as usize].push(weighted),
                None => sample.push(Weighted { sets_balance: !labelled.is_moderators(), ..weighted }),
            }
        }
        for (route, mut stratum) in Orientation::BOTH.into_iter().zip(strata) {
            let is_control = |it: &&Example| it.routed == route && it.shipped_route() == Some(route) && wanted(it);
            add_controls(&mut stratum, route, self.unlabelled.iter().filter(is_control));
            let shift = if draws_another_line(&stratum, route) { 0.0 } else { shift_of_choice(&stratum) };
            sample.extend(stratum.into_iter().map(|weighted| Weighted { shift, ..weighted }));
        }
        let picked = self.labelled.iter().filter(|labelled| labelled.origin == LabelOrigin::Picked).count() as f64;
        balance(&mut sample, BALANCING + (PICKED_BALANCING - BALANCING) * picked / self.labelled.len().max(1) as f64);
        sample
    }

    /// How often a tier was right only with what it had learned, and how often only without. Whatever routes the
    /// questions loses every correction, so those losses count only as far as confirmed routes bear them out.
    pub fn wins_and_losses(&self, tier: impl Fn(&Labelled) -> Option<Contest>) -> [f64; 2] {
        let corrections = self.corrections();
        let borne_out = ((self.labelled.len() as f64 - corrections) / (USUAL_ODDS * corrections)).min(1.0);
        let (mut wins, mut losses) = (0.0, 0.0);
        for labelled in &self.labelled {
            match tier(labelled).filter(|contest| contest.shipped != contest.learned) {
                None => {}
                Some(contest) if contest.learned == labelled.label => wins += labelled.trust(),
                Some(_) if labelled.is_correction() => losses += borne_out,
                Some(_) => losses += labelled.trust(),
            }
        }
        [wins, losses]
    }

    fn corrections(&self) -> f64 {
        self.labelled.iter().filter(|labelled| labelled.is_correction()).count() as f64
    }
}

/// Where labels overturn a route more often than they confirm it, uncorrected threads make up for that. None of them
/// counts for more than a label.
fn add_controls<'a>(stratum: &mut Vec<Weighted<'a>>, route: Orientation, controls: impl Iterator<Item = &'a Example>) {
    let excess: f64 = stratum.iter().map(|weighted| if weighted.label == route { -1.0 } else { 1.0 }).sum();
    if excess > 0.0 {
        let controls = Vec::from_iter(controls);
        let weight = (USUAL_ODDS * excess / controls.len() as f64).min(1.0);
        stratum.extend(controls.into_iter().map(|example| Weighted::new(example, route, weight)));
    }
}

fn draws_another_line(stratum: &[Weighted], route: Orientation) -> bool {
    let overturned = stratum.iter().filter(|weighted| weighted.label != route);
    let confidences = Vec::from_iter(overturned.map(|weighted| sigmoid(weighted.example.shipped_log_odds().abs())));
    let count = confidences.len() as f64;
    confidences.iter().sum::<f64>() > MISTAKES_CONFIDENCE * count + CONFIDENCE_MARGIN * count.sqrt()
}

/// The constant that makes the shipped models expect this stratum's mix of labels, unless chance could explain it.
fn shift_of_choice(stratum: &[Weighted]) -> f64 {
    let point = |it: &Weighted| Point {
        offset: it.example.shipped_log_odds(),
        inputs: [1.0],
        target: it.target(),
        weight: it.weight,
    };
    let [shift] = regression::fit(&Vec::from_iter(stratum.iter().map(point)), SHIFT_RIDGE);
    if shift.abs() > MAX_HONEST_SHIFT { shift } else { 0.0 }
}

/// Shifts weight towards the rarer class, and keeps the total.
fn balance(sample: &mut [Weighted], power: f64) {
    let mut totals = [0.0; 2];
    sample.iter().for_each(|weighted| totals[weighted.label as usize] += weighted.weight);
    // The added one keeps a class of a few faint labels from being blown up.
    let factors = totals.map(|total: f64| libm::pow(total + 1.0, -power));
    let scale = totals.iter().sum::<f64>() / totals.iter().zip(factors).map(|(total, by)| total * by).sum::<f64>();
    sample.iter_mut().for_each(|weighted| weighted.weight *= scale * factors[weighted.label as usize]);
}
