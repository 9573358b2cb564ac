//! Picks the questions most worth labelling.
//!
//! This is uncertainty sampling (Lewis and Gale, 1994) with two amendments. Each side of each community's threshold
//! takes its turn, so that a rare class and a small community get labels too. And a question's worth falls with its
//! likeness to one that is labelled or picked, as in maximal marginal relevance (Carbonell and Goldstein, 1998).

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::Excerpt;
use crate::contract::{Id, Route};
use crate::model::text::{Bucket, Features};
use crate::model::{logit, sigmoid};

/// Questions are compared by their first features, which are those of the title and of what the body asks.
const COMPARED_FEATURES: usize = 64;

/// Bounds the time that a long history of labels takes.
const MAX_LABELLED_COMPARED: usize = 1000;

/// What a question is compared by.
#[derive(Clone, Debug, Default)]
pub struct Wording(Vec<Bucket>);

pub struct Candidate<'a> {
    pub community: Option<&'a Id>,
    pub p_subjective: f64,
    pub threshold: f64,
    pub wording: &'a Wording,
}

/// A candidate's place in the contest for the next pick.
struct Contender {
    index: usize,
    /// 1 at the threshold, and near 0 far from it.
    uncertainty: f64,
    /// To the most alike of the first `compared` labelled or picked questions.
    likeness: f64,
    compared: usize,
}

impl Wording {
    pub fn new(Excerpt { title, body }: &Excerpt, features: &mut Features) -> Self {
        let mut buckets = features.read_question(title, body).first(COMPARED_FEATURES);
        buckets.sort_unstable();
        Self(buckets)
    }

    /// The cosine of the two sets of features.
    fn likeness(&self, other: &Self) -> f64 {
        let (mut own, mut others, mut shared) = (&self.0[..], &other.0[..], 0_u32);
        while let ([first, own_rest @ ..], [second, others_rest @ ..]) = (own, others) {
            match first.cmp(second) {
                Ordering::Less => own = own_rest,
                Ordering::Greater => others = others_rest,
                Ordering::Equal => (own, others, shared) = (own_rest, others_rest, shared + 1),
            }
        }
        f64::from(shared) / ((self.0.len() * other.0.len()).max(1) as f64).sqrt()
    }
}

impl Contender {
    fn worth(&self) -> f64 {
        self.uncertainty * (1.0 - self.likeness)
    }
}

/// The places of at most `count` of the candidates, the best first.
pub fn pick<'a>(candidates: &[Candidate<'a>], labelled: &[&'a Wording], count: usize) -> Vec<usize> {
    let mut sides = BTreeMap::<_, Vec<Contender>>::new();
    for (index, &Candidate { community, p_subjective, threshold, .. }) in candidates.iter().enumerate() {
        let centred = sigmoid(logit(p_subjective) - logit(threshold));
        let contender = Contender { index, uncertainty: 4.0 * centred * (1.0 - centred), likeness: 0.0, compared: 0 };
        sides.entry((community, Route::at(p_subjective, threshold) == Route::Users)).or_default().push(contender);
    }
    // Where there are more sides than picks, the busiest get them.
    let mut sides = Vec::from_iter(sides.into_values());
    sides.sort_by_key(|side| std::cmp::Reverse(side.len()));
    let mut known = Vec::from_iter(labelled.iter().copied().take(MAX_LABELLED_COMPARED));
    let mut picked = Vec::new();
    while picked.len() < count && !sides.is_empty() {
        for side in sides.iter_mut().take(count - picked.len()) {
            let best = take_best(side, candidates, &known);
            known.extend(best.map(|index| candidates[index].wording));
            picked.extend(best);
        }
        sides.retain(|side| !side.is_empty());
    }
    picked
}

/// Worth only falls as more is known, so only the leader need be compared again (Minoux, 1978).
fn take_best(side: &mut Vec<Contender>, candidates: &[Candidate], known: &[&Wording]) -> Option<usize> {
    loop {
        let (place, leader) = side.iter_mut().enumerate().max_by(|a, b| a.1.worth().total_cmp(&b.1.worth()))?;
        if leader.compared == known.len() {
            return Some(side.swap_remove(place).index);
        }
        let wording = candidates[leader.index].wording;
        let likenesses = known[leader.compared..].iter().map(|other| wording.likeness(other));
        (leader.likeness, leader.compared) = (likenesses.fold(leader.likeness, f64::max), known.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes each question's community, probability and title, and gives the places of those picked.
    fn picks(questions: &[(u64, f64, &str)], labelled: &[&str], count: usize) -> Vec<usize> {
        let wording =
            |title: &str| Wording::new(&Excerpt { title: title.into(), body: String::new() }, &mut Features::default());
        let read =
            Vec::from_iter(questions.iter().map(|&(community, p, title)| (Id::from(community), p, wording(title))));
        let candidates = Vec::from_iter(read.iter().map(|(community, p, wording)| Candidate {
            community: Some(community),
            p_subjective: *p,
            threshold: 0.5,
            wording,
        }));
        let labelled = Vec::from_iter(labelled.iter().map(|title| wording(title)));
        let mut picked = pick(&candidates, &Vec::from_iter(&labelled), count);
        picked.sort_unstable();
        picked
    }

    #[test]
    fn the_least_sure_of_each_class_and_community_are_picked() {
        let questions =
            [(1, 0.3, "tents"), (1, 0.45, "boots"), (1, 0.4, "maps"), (1, 0.95, "stoves"), (2, 0.01, "oars")];
        assert_eq!(picks(&questions, &[], 3), [1, 3, 4]);
        assert_eq!(picks(&questions, &[], 4), [1, 2, 3, 4]);
        assert_eq!(picks(&questions, &[], 9).len(), 5);
    }

    #[test]
    fn a_copy_of_a_picked_or_labelled_question_comes_last() {
        let questions = [(1, 0.5, "Is this tent dry?"), (1, 0.51, "Is this tent dry?"), (1, 0.8, "Best boots")];
        assert_eq!(picks(&questions, &[], 2), [0, 2]);
        assert_eq!(picks(&questions, &["Is this tent dry?"], 1), [2]);
    }
}
