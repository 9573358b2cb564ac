//! Weighs labels by who gave them and how their questions were chosen.
//!
//! Moderators mostly label mistakes. Taken at face value, such labels say that every route is wrong, and a model that
//! is fitted to them routes backwards. So they are post-stratified by route (Holt and Smith, 1979): where they overturn
//! more of a route's questions than they confirm, the threads that nobody corrected stand in for the missing
//! confirmations, and where there are too few of those, the corrections count for less.

use super::examples::{Contest, Example, Examples, Labelled};
use crate::contract::{Judge, LabelOrigin, Orientation};

/// A language model's label counts for this much of a person's.
const TEACHER_WEIGHT: f64 = 0.5;

/// A route is taken to be right this many times for each time that it is wrong.
const USUAL_ODDS: f64 = 4.0;

/// A model's mistakes are mostly near its threshold: their mean confidence is about 0.75. So many corrections of so
/// high a mean confidence are no choice of mistakes. The community draws the line elsewhere, and they count in full.
const MIN_OVERTURNED: f64 = 10.0;
const MIN_OVERTURNED_CONFIDENCE: f64 = 0.88;

/// Each class is weighted by its share to the power of minus this. At zero the fit serves accuracy and starves the
/// rare class, and at one it treats both as equally common. Halfway serves macro-F1.
const BALANCING: f64 = 0.5;

pub struct Weighted<'a> {
    pub example: &'a Example,
    pub label: Orientation,
    pub weight: f64,
    /// Whether its question was chosen with no regard to the right answer, so that it tells how common a class is.
    pub sets_balance: bool,
}

impl Weighted<'_> {
    pub fn target(&self) -> f64 {
        f64::from(self.label == Orientation::Subjective)
    }
}

/// The moderators' labels on the questions of one route.
#[derive(Clone, Copy, Default)]
struct Stratum {
    confirmed: f64,
    overturned: f64,
    /// The sum of the first decisions' confidence, over those that were overturned.
    overturned_confidence: f64,
}

impl Stratum {
    /// One for each route.
    fn all<'a>(labels: impl Iterator<Item = &'a Labelled>) -> [Self; 2] {
        let mut strata = [Self::default(); 2];
        for Labelled { example, label, .. } in labels.filter(|labelled| labelled.origin == LabelOrigin::Moderator) {
            let stratum = &mut strata[example.routed as usize];
            if *label == example.routed {
                stratum.confirmed += 1.0;
            } else {
                stratum.overturned += 1.0;
                stratum.overturned_confidence += f64::from(example.first_p.max(1.0 - example.first_p));
            }
        }
        strata
    }

    fn missing_confirmations(self) -> f64 {
        USUAL_ODDS * (self.overturned - self.confirmed).max(0.0)
    }

    /// What one correction counts for, once so many of the missing confirmations are made up.
    fn correction_weight(self, made_up: f64) -> f64 {
        let missing = self.missing_confirmations();
        if missing == 0.0 { 1.0 } else { (self.confirmed + made_up) / (self.confirmed + missing) }
    }

    fn draws_another_line(self) -> bool {
        self.overturned >= MIN_OVERTURNED && self.overturned_confidence >= MIN_OVERTURNED_CONFIDENCE * self.overturned
    }
}

impl Labelled {
    fn is_correction(&self) -> bool {
        self.origin == LabelOrigin::Moderator && self.label != self.example.routed
    }

    fn trust(&self) -> f64 {
        if self.origin.judge() == Judge::Teacher { TEACHER_WEIGHT } else { 1.0 }
    }
}

impl Examples {
    /// The labels among the examples that are `wanted`, weighted to stand for the community's questions.
    pub fn sample(&self, wanted: impl Fn(&Example) -> bool) -> Vec<Weighted<'_>> {
        let labels = || self.labelled.iter().filter(|labelled| wanted(&labelled.example));
        let (mut sample, mut correction_weights) = (Vec::new(), [1.0; 2]);
        for (route, stratum) in Orientation::BOTH.into_iter().zip(Stratum::all(labels())) {
            let missing = stratum.missing_confirmations();
            let uncorrected = self.unlabelled.iter().filter(|it| missing > 0.0 && it.routed == route && wanted(it));
            let uncorrected = Vec::from_iter(uncorrected);
            let made_up = missing.min(uncorrected.len() as f64);
            let weight = made_up / uncorrected.len() as f64;
            sample.extend(uncorrected.into_iter().map(|example| Weighted {
                example,
                label: route,
                weight,
                sets_balance: false,
            }));
            if !stratum.draws_another_line() {
                correction_weights[route as usize] = stratum.correction_weight(made_up);
            }
        }
        sample.extend(labels().map(|labelled| Weighted {
            example: &labelled.example,
            label: labelled.label,
            weight: match labelled.is_correction() {
                true => correction_weights[labelled.example.routed as usize],
                false => labelled.trust(),
            },
            sets_balance: labelled.origin != LabelOrigin::Moderator,
        }));
        sample.retain(|weighted| weighted.weight > 0.0);
        balance(&mut sample);
        sample
    }

    /// How often a tier was right only with what it had learned, and how often only without. Whatever routes the
    /// questions loses every correction, so those losses count only as far as confirmations bear them out.
    pub fn wins_and_losses(&self, tier: impl Fn(&Labelled) -> Option<Contest>) -> [f64; 2] {
        let (strata, mut wins, mut losses) = (Stratum::all(self.labelled.iter()), 0.0, 0.0);
        for labelled in &self.labelled {
            match tier(labelled).filter(|contest| contest.shipped != contest.learned) {
                None => {}
                Some(contest) if contest.learned == labelled.label => wins += labelled.trust(),
                Some(_) if labelled.is_correction() => {
                    losses += strata[labelled.example.routed as usize].correction_weight(0.0);
                }
                Some(_) => losses += labelled.trust(),
            }
        }
        [wins, losses]
    }
}

/// Shifts weight towards the rarer class, and keeps the total.
fn balance(sample: &mut [Weighted]) {
    let mut totals = [0.0; 2];
    sample.iter().for_each(|weighted| totals[weighted.label as usize] += weighted.weight);
    // The added one keeps a class of a few faint labels from being blown up.
    let factors = totals.map(|total: f64| libm::pow(total + 1.0, -BALANCING));
    let scale = totals.iter().sum::<f64>() / totals.iter().zip(factors).map(|(total, by)| total * by).sum::<f64>();
    sample.iter_mut().for_each(|weighted| weighted.weight *= scale * factors[weighted.label as usize]);
}
